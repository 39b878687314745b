"""PDF files."""

from pathlib import Path

import pytest

from zoo.documents import UnreadableDocument, paragraphs, read_bytes, read_file, sections

FIXTURES = Path(__file__).parent / "fixtures/documents"
FONTS = {"plain": "Helvetica", "bold": "Helvetica-Bold", "code": "Courier"}


def line(text, y, x=60, size=10, font="plain"):
    """`y` is counted from the top. Text between two ^ is raised."""
    shown = (
        f"/{font} {size * 0.65} Tf 4 Ts ({part}) Tj" if number % 2 else f"/{font} {size} Tf 0 Ts ({part}) Tj"
        for number, part in enumerate(text.split("^"))
    )
    return f"BT {x} {792 - y} Td {' '.join(shown)} ET\n"


def lines(*texts, y=100, **style):
    return "".join(line(text, y + 13 * number, **style) for number, text in enumerate(texts))


def read(*pages, page_entries="", catalog_entries=""):
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in FONTS.items())
    kids = " ".join(f"{3 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [f"<</Type/Catalog/Pages 2 0 R{catalog_entries}>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for stream in pages:
        contents = f"/Contents {len(objects) + 2} 0 R{page_entries}"
        objects.append(f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources<</Font<<{fonts}>>>>{contents}>>")
        objects.append(f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    trailer = f"trailer\n<</Root 1 0 R/Size {len(objects) + 1}>>\nstartxref\n{len(body)}\n%%EOF"
    return read_bytes(f"{body}{table}{trailer}".encode(), "a.pdf")


@pytest.mark.parametrize(
    ("name", "page", "text"),
    [
        ("standard.pdf", 1, "The standard was issued in 2019."),
        ("form.pdf", 1, "Name of the vessel: Grey Petrel\n\nHome port: Ostwick"),
        ("offices.pdf", 25, "The Sheffield office opened in 1987."),
    ],
)
def test_encryption_forms_and_ligatures(name, page, text):
    document = read_file(FIXTURES / name)
    assert (document.text_of(page), document.warnings) == (text, [])


def test_a_scanned_page_is_named_and_the_rest_is_read():
    document = read_file(FIXTURES / "fees.pdf")
    assert document.warnings == ["page 2: a scan or a picture, whose text needs OCR first"]
    assert document.text_of(1).startswith("The old fee") and document.text_of(2) == ""


def test_a_file_that_is_all_scans_is_refused():
    with pytest.raises(UnreadableDocument, match=r"^a\.pdf: pages 1-2: a scan"):
        read(*["q 612 0 0 792 0 0 cm BI /W 1 /H 1 /BPC 8 /CS /G ID a EI Q"] * 2)


def test_words_placed_apart_get_their_spaces():
    assert read("BT /plain 10 Tf 60 700 Td [(It)-280(has)-280(spa)15(ces.)] TJ ET").text_of(1) == "It has spaces."


def test_only_the_hyphens_that_break_a_word_are_dropped():
    page = lines(
        "On the ridge stands the obser-",
        "vatory, which has a very well-",
        "known dome and sends its e-",
        "mail by e-mail.",
    )
    expected = "On the ridge stands the observatory, which has a very well-known dome and sends its e-mail by e-mail."
    assert read(page).text_of(1) == expected


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize("drawn", ["1 0 0 1 0 0", "0 1 -1 0 800 100", "-1 0 0 -1 612 792", "0 -1 1 0 -300 700"])
def test_turned_text_on_a_turned_page_is_read_upright(drawn, angle):
    page = f"{drawn} cm\n" + lines("The wall was designed by", "Anwen") + line("Roke.", 113, x=95, font="bold")
    assert read(page, page_entries=f"/Rotate {angle}").text_of(1) == "The wall was designed by Anwen Roke."


def test_form_values_that_the_page_does_not_draw_are_read_beside_their_labels():
    widget = "<</Type/Annot/Subtype/Widget/T({})/Rect[200 {} 300 {}]{}>>"
    fields = widget.format("a", 688, 702, "/FT/Tx/V(Petrel)") + widget.format("b", 658, 672, "/FT/Btn/V/Off/AS/Off")
    document = read(
        line("Vessel:", 100) + line("Insured:", 130),
        page_entries=f"/Annots[{fields}]",
        catalog_entries=f"/AcroForm<</Fields[{fields}]>>",
    )
    assert document.text_of(1) == "Vessel: Petrel\n\nInsured: ☐"


def test_labels_with_values_are_not_run_together():
    page = line("Rent", 100) + line("950", 100, 300) + line("Deposit", 113) + line("1200", 113, 300)
    assert read(page, lines("Name: Bo", "Town: Velm")).pages == ["Rent 950\n\nDeposit 1200", "Name: Bo\n\nTown: Velm"]


def test_superscripts_stay_raised():
    assert read(line("The tank holds 250^3^ litres of water in all.", 100)).text_of(1).split()[3] == "250³"


def test_columns_are_read_downwards():
    left = ["The harbour wall was designed by", "Anwen Roke and was finished in", "the spring after a long delay. The"]
    right = ["town hall was designed by Piet", "Salder and finished in 1921 at", "great cost."]
    title = line("A short history of the buildings of the town of Velm", 60, size=16)
    page = title + "".join(
        lines(a, y=100 + 13 * i) + lines(b, y=100 + 13 * i, x=320)
        for i, (a, b) in enumerate(zip(left, right, strict=True))
    )
    assert read(page).text_of(1).split("\n\n")[1:] == [" ".join(left + right)]


def test_headings_paragraphs_lists_and_code_are_told_apart():
    page = line("Grants", 60, size=16) + line("Boats", 85, font="bold")
    page += lines("The grant is paid once a year to the owners of boats that are kept in", "Velm.", "You must have:")
    page += lines("1. a mast", "2. a sail", y=145) + line("apply --now", 185, font="code")
    document = read(page)
    assert [(block.kind, document.read(block)) for block in document.blocks] == [
        ("heading", "# Grants"),
        ("heading", "## Boats"),
        ("paragraph", "The grant is paid once a year to the owners of boats that are kept in Velm."),
        ("paragraph", "You must have:"),
        ("item", "1. a mast"),
        ("item", "2. a sail"),
        ("code", "apply --now"),
    ]


@pytest.mark.parametrize("second", [140, 126])
def test_titles_in_the_type_of_the_text_still_part_the_rules(second):
    page = lines("Roof grant", "You can get it if you own a home.") + lines(
        "Bus pass", "You can get it if you are over 66.", y=second
    )
    assert [passage.headings for passage in sections(read(page), "a")] == [("Roof grant",), ("Bus pass",)]


def test_a_sentence_goes_to_the_page_that_it_starts_on_past_headers_and_notes():
    texts = ["Wear a helmet. The form must be signed by", "the manager. Tolls are low.", "Tools go back at dusk."]
    pages = [
        line("Safety manual", 30) + line(text, 100) + line(f"Page {number} of 3", 760)
        for number, text in enumerate(texts, 1)
    ]
    pages[0] += line("^1^ A hard one, as sold in the shop.", 700, size=8)
    assert read(*pages).pages == [
        "Wear a helmet. The form must be signed by the manager.\n\n¹ A hard one, as sold in the shop.",
        "Tolls are low.",
        "Tools go back at dusk.",
    ]


def test_lines_that_differ_only_in_a_number_are_not_headers():
    pages = [line(f"Fee: {fee}", 40) + line("It is due in May.", 300) for fee in (10, 25, 70)]
    assert read(*pages).text_of(2) == "Fee: 25\n\nIt is due in May."


def test_a_list_stays_with_its_lead_in_over_a_page_and_is_cited_by_page():
    document = read(lines("You must:", "1. own a boat"), lines("2. live in Velm"))
    (passage,) = paragraphs(document, "a")
    assert passage.text == "You must:\n\n1. own a boat\n2. live in Velm"
    last = passage.evidence(*passage.sentences[-1])
    assert (last.page, last.start, last.text) == (2, 0, "2. live in Velm")
    assert [(item.page, item.text) for item in passage.evidence_by_page(0, len(passage.text))] == [
        *document.texts().items()
    ]


def test_a_table_keeps_its_heads_over_a_page():
    def table(*rows):
        return "".join(
            line(text, 200 + 18 * i, 60 + 120 * j) for i, row in enumerate(rows) for j, text in enumerate(row.split())
        )

    document = read(
        table("Plan Price Seats", "Solo $8 1", "Duo $15 2"), table("Team $21 10", "Firm $55 40", "City $90 99")
    )
    assert document.text_of(1).startswith("Plan: Solo; Price: $8; Seats: 1\n")
    assert document.text_of(2).startswith("Plan: Team; Price: $21; Seats: 10\n")


def test_the_table_of_contents_is_left_out_and_a_price_list_is_not():
    names = ["Boats", "Cars", "Roofs", "Stalls"]
    contents = "A guide to our grants."
    pages = [line(name, 100, size=14) + line(f"All that there is to know of {name}.", 130) for name in names]
    document = read(line(contents, 60) + lines(*(f"{name} {page}" for page, name in enumerate(names, 2))), *pages)
    assert document.text_of(1) == contents
    prices = lines(*(f"{name} {price}" for name, price in zip(names, (5, 20, 8, 90), strict=True)))
    assert "Cars 20" in read(prices, *pages).text_of(1)


def test_too_many_pages_are_refused(monkeypatch):
    monkeypatch.setattr("zoo.documents.pdf.MAX_PAGES", 1)
    with pytest.raises(UnreadableDocument, match="more than 1 pages"):
        read(line("One.", 100), line("Two.", 100))
