"""Which elements of a page are its content, and which are hidden, struck out or the same on every page of a site."""

import re
from contextlib import suppress
from typing import Any

_NEVER_SHOWN = (
    "script, style, template, noscript, title, iframe, object, svg, canvas, audio, video, datalist, rt, rp,"
    " annotation, annotation-xml, dialog:not([open]), option:not([selected]), [hidden]:not([hidden='until-found']),"
    " [aria-hidden='true'], [class='hidden'], [class='d-none'], del, s, strike"
)
_FURNITURE = (
    "nav, search, [role='navigation'], [role='banner'], [role='contentinfo'], [role='search'], [role='dialog'],"
    " [role='alertdialog'], [role='doc-toc'], .navheader, .navfooter, .navbar, .breadcrumb, .breadcrumbs, .toc, #toc,"
    " .toctree-wrapper, .sphinxsidebar, .headerlink, .mw-editsection, .skip-link, .sr-only, .visually-hidden,"
    " .screen-reader-text, .cookie-banner, #cookie-banner, .cookie-notice, #cookie-notice, .cookie-consent,"
    " #cookie-consent"
)
_OF_THE_SITE = (
    "header, footer, aside:not([role='note']), [role='complementary'], #header, #footer, .footer, .site-header,"
    " .site-footer, .sidebar, #sidebar"
)
_MAIN = "main, [role='main']"
_HIDING = re.compile(
    r"(?:^|[;\s])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|text-decoration[\w-]*\s*:[^;]{0,40}line-through)",
    re.IGNORECASE,
)
_SHOWING = re.compile(r"(?:^|[;\s])(?:display\s*:\s*(?!none)\w|visibility\s*:\s*visible)", re.IGNORECASE)
_MOST_STYLE_RULES = 500


def content_of(page: Any) -> tuple[list[Any], set[int]]:
    """The elements to read, and the `mem_id` of each one inside them that is to be left out."""
    left_out = _hidden_by_style(page) | _ids(page.css(f"{_NEVER_SHOWN}, {_FURNITURE}"))
    # A page may hide its body until its scripts have run.
    left_out -= _ids(page.css("html, body"))
    for main in page.css(_MAIN):
        if main.mem_id not in left_out and main.text(strip=True):
            # The page's heading is sometimes just above its main element.
            above = [] if main.css_first("h1") else page.css("h1")[-1:]
            return [*above, main], left_out
    of_an_article = _ids(page.css(f":is(article, section, figure, blockquote) :is({_OF_THE_SITE})"))
    for node in page.css(_OF_THE_SITE):
        # A document's own title block is a header too.
        if node.mem_id not in of_an_article and not node.css_first("h1"):
            left_out.add(node.mem_id)
    return [page.body] if page.body else [], left_out


def _ids(nodes: list[Any]) -> set[int]:
    return {node.mem_id for node in nodes}


def _hidden_by_style(page: Any) -> set[int]:
    """By the page's own style sheets, where a later rule wins, and then by `style` attributes."""
    from selectolax.lexbor import SelectolaxError

    rules = [rule for sheet in page.css("style:not([media*='print'])") for rule in _style_rules(sheet.text())]
    hidden: set[int] = set()
    for selector, declarations in rules[:_MOST_STYLE_RULES]:
        # Like a browser, pass over a selector that cannot be parsed.
        with suppress(SelectolaxError):
            if _HIDING.search(declarations):
                hidden |= _ids(page.css(selector))
            elif hidden:
                hidden -= _ids(page.css(selector))
    for node in page.css("[style]"):
        if _HIDING.search(node.attrs["style"] or ""):
            hidden.add(node.mem_id)
        elif _SHOWING.search(node.attrs["style"] or ""):
            hidden.discard(node.mem_id)
    return hidden


def _style_rules(sheet: str) -> list[tuple[str, str]]:
    """The rules that hide or show, apart from those for certain media only."""
    rules = []
    selectors: list[str] = []
    sheet = re.sub(r"/\*.*?(?:\*/|$)", "", sheet, flags=re.DOTALL)
    for text, brace in re.findall(r"([^{}]*+)([{}]|$)", sheet):
        if brace == "{":
            selectors.append(text.rpartition(";")[2].strip())
        elif selectors:
            selector = selectors.pop()
            if not selectors and (_HIDING.search(text) or _SHOWING.search(text)):
                rules.append((selector, text))
    return rules
