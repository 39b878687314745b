"""Adds what was filled into a PDF form to the text of its page."""

from typing import Any

_TYPE_SIZE = 10.0
_PASSWORD_FLAG = 1 << 13


def with_form_values(page: Any) -> list[Any]:
    """LiteParse gives a field's value as text only if the file holds a drawing of it, and a tick never."""
    from liteparse import TextItem

    items = list(page.text_items)
    for field in page.form_fields or ():
        box, text = field.rect, _value(field)
        if box is None or not text:
            continue
        beside = [index for index, item in enumerate(items) if box.y <= item.y + item.height / 2 <= box.y + box.height]
        drawn = [index for index in beside if box.x - 1 <= items[index].x <= box.x + box.width]
        if field.checked is None and drawn:
            continue
        # It takes the height of its label, so that the two make one line.
        label = items[beside[0]] if beside else None
        y, height, size = (label.y, label.height, label.font_size) if label else (box.y, _TYPE_SIZE, _TYPE_SIZE)
        before = [index for index in beside if items[index].x < box.x]
        place = before[-1] + 1 if before else beside[0] if beside else sum(item.y < y for item in items)
        items.insert(place, TextItem(text, box.x, y, box.width, height, font_size=size))
    return items


def _value(field: Any) -> str:
    if field.checked is not None:
        return "☑" if field.checked else "☐"
    if field.field_flags & _PASSWORD_FLAG:
        return ""
    return " ".join((", ".join(field.selected_options) or field.value or "").split())
