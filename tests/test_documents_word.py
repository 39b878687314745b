"""Word files. Their XML is written here without the `w:` before each name."""

import io
import re
import zipfile
from pathlib import Path

import pytest

from zoo.documents import UnreadableDocument, read_bytes, read_file

SCHEMAS = "http://schemas.openxmlformats.org"


def relationships(**targets):
    items = (
        f'<Relationship Id="{kind}" Type="{SCHEMAS}/officeDocument/2006/relationships/{kind}" Target="{target}"/>'
        for kind, target in targets.items()
    )
    return f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships">{"".join(items)}</Relationships>'


def text_of(body, **parts):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("_rels/.rels", relationships(officeDocument="word/document.xml"))
        archive.writestr("word/_rels/document.xml.rels", relationships(**{name: f"{name}.xml" for name in parts}))
        for name, xml in {"document": f"<body>{body}</body>", **parts}.items():
            xml = re.sub(r"(</?| )(?=\w+[=>/]|(?<=<)\w)", r"\1w:", xml)
            archive.writestr(
                f"word/{name}.xml", f'<w:{name} xmlns:w="{SCHEMAS}/wordprocessingml/2006/main">{xml}</w:{name}>'
            )
    return read_bytes(content.getvalue(), "a.docx").text_of()


def run(text, properties=""):
    return f"<r><rPr>{properties}</rPr><t>{text}</t></r>"


def paragraph(text, properties=""):
    return f"<p><pPr>{properties}</pPr>{text if text.startswith('<') else run(text)}</p>"


def cell(content, properties=""):
    return f"<tc><tcPr>{properties}</tcPr>{content if content.startswith('<') else paragraph(content)}</tc>"


def field(kind):
    return f'<r><fldChar fldCharType="{kind}"/></r>'


@pytest.mark.parametrize(
    "middle",
    [
        f"<del><r><delText>now</delText></r></del><ins>{run('not')}</ins>",
        f"<moveFrom>{run('now')}</moveFrom><moveTo>{run('not')}</moveTo>",
        f"<sdt><sdtContent>{run('not')}</sdtContent></sdt>",
        f"<sdt><sdtPr><showingPlcHdr/></sdtPr><sdtContent>{run('Click here')}</sdtContent></sdt>{run('not')}",
        f"<smartTag><hyperlink><fldSimple>{run('not')}</fldSimple></hyperlink></smartTag>",
        field("begin") + "<r><instrText>IF</instrText></r>" + run("1") + field("separate") + run("not") + field("end"),
        run("now", "<vanish/>") + run("now", "<strike/>") + run("not", '<strike val="0"/>'),
    ],
)
def test_a_paragraph_is_read_as_word_shows_it_with_changes_accepted(middle):
    assert text_of(paragraph(run("Pets are ") + middle + run(" allowed."))) == "Pets are not allowed."


def test_a_deleted_paragraph_mark_joins_two_paragraphs():
    assert text_of(paragraph("Pets are ", "<rPr><del/></rPr>") + paragraph("allowed.")) == "Pets are allowed."


def test_raised_text_and_symbols_keep_their_meaning():
    raised = '<vertAlign val="superscript"/>'
    sign = '<r><sym font="Symbol" char="F0A3"/></r>'
    assert text_of(paragraph(sign + run("10") + run("-", raised) + run("6", raised))) == "≤10⁻⁶"


def test_a_text_box_is_read_once_and_a_note_follows_its_paragraph():
    box = f"<txbxContent>{paragraph('In a box.')}</txbxContent>"
    drawing = f"<r><AlternateContent><Choice>{box}</Choice><Fallback>{box}</Fallback></AlternateContent></r>"
    body = paragraph(run("It ran.") + '<r><footnoteReference id="7"/></r>' + drawing) + paragraph("Next.")
    notes = f'<footnote id="7">{paragraph("Lind paid.")}</footnote>'
    assert text_of(body, footnotes=notes) == "It ran.[1]\n\n[1] Lind paid.\n\nIn a box.\n\nNext."


def test_lists_are_numbered_as_word_numbers_them():
    numbering = (
        '<abstractNum abstractNumId="0"><lvl ilvl="0"><start val="4"/><lvlText val="Clause %1:"/></lvl>'
        '<lvl ilvl="1"><numFmt val="lowerLetter"/><lvlText val="(%2)"/></lvl>'
        '<lvl ilvl="2"><numFmt val="bullet"/></lvl></abstractNum><num numId="1"><abstractNumId val="0"/></num>'
        '<num numId="2"><abstractNumId val="0"/><lvlOverride ilvl="0"><startOverride val="1"/></lvlOverride></num>'
    )
    places = [(1, 0), (1, 1), (1, 1), (1, 2), (1, 0), (1, 1), (2, 0), (2, 0)]
    body = "".join(paragraph("x", f'<numPr><ilvl val="{level}"/><numId val="{id}"/></numPr>') for id, level in places)
    labels = ["* Clause 4:", "(a)", "(b)", "*", "* Clause 5:", "(a)", "* Clause 1:", "* Clause 2:"]
    assert text_of(body, numbering=numbering).splitlines() == [f"{label} x" for label in labels]


def test_headings_are_known_by_their_style_or_by_being_bold():
    styles = (
        '<style styleId="Titre1"><name val="heading 1"/><pPr><outlineLvl val="0"/></pPr></style>'
        '<style styleId="Own"><name val="Own"/><basedOn val="Titre1"/></style>'
    )
    body = paragraph("A", '<pStyle val="Titre1"/>') + paragraph("B", '<pStyle val="Own"/>')
    body += paragraph(run("Fees", "<b/>")) + paragraph(run("Pay now.", "<b/>"))
    assert text_of(body, styles=styles) == "## A\n\n## B\n\n###### Fees\n\nPay now."


def test_tables_with_merged_nested_and_deleted_cells():
    nested = f"<tbl><tr>{cell('22')}</tr></tbl>"
    rows = [
        cell("Leave", '<gridSpan val="3"/>'),
        cell("Site") + cell("Grade") + cell("Days"),
        cell("Velm", '<vMerge val="restart"/>') + cell("Manager") + cell("30"),
        "<trPr><del/></trPr>" + cell("Orsa") + cell("Clerk") + cell("1"),
        cell("", "<vMerge/>") + cell("Apprentice") + cell(nested),
    ]
    assert text_of("<tbl>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</tbl>").split("\n\n") == [
        "Leave",
        "Site: Velm; Grade: Manager; Days: 30",
        "Site: Velm; Grade: Apprentice; Days: 22",
    ]


def test_a_strict_file_is_read():
    assert (
        read_file(Path(__file__).parent / "fixtures/documents/library.docx").text_of() == "The library opened in 1958."
    )


def test_an_archive_that_unpacks_too_large_is_refused(monkeypatch):
    monkeypatch.setattr("zoo.documents.archives.MAX_UNPACKED_BYTES", 1_000)
    with pytest.raises(UnreadableDocument, match="more than 1,000 bytes unpacked"):
        text_of(paragraph("a" * 1_000))


def test_deep_nesting_is_refused():
    with pytest.raises(UnreadableDocument, match="depth"):
        text_of("<sdt>" * 300 + paragraph("a") + "</sdt>" * 300)
