"""HTML and EPUB, and the reading of tables that other formats share."""

import io
import zipfile

import pytest

from zoo.documents import UnreadableDocument, read_bytes


def text_of(page):
    return read_bytes(page if isinstance(page, bytes) else page.encode(), "a.html").text_of()


def table(*rows):
    return text_of("<table>" + "".join(f"<tr>{row}" for row in rows) + "</table>").split("\n\n")


@pytest.mark.parametrize(
    "unseen",
    [
        "<p hidden>x</p>",
        '<p style="color: red; DISPLAY : none">x</p>',
        '<p aria-hidden="true">x</p>',
        "<style>/* a */ .old, #b {display: none} p:::bad {display: none}</style><p class=old>x</p>",
        '<del>x</del><s>x</s><span style="text-decoration: line-through">x</span>',
        "<script>x</script><template>x</template><dialog>x</dialog><!-- x -->",
        '<script src="a.js"/>',
        '<header>x</header><nav>x</nav><footer>x</footer><div role="navigation">x</div><ul class="toc"><li>x</ul>',
    ],
)
def test_what_is_hidden_struck_or_furniture_is_not_read(unseen):
    assert text_of(f"<body>{unseen}<p>Seen.</p>") == "Seen."


@pytest.mark.parametrize(
    "page",
    [
        "<head><title>Title</title><body><p>Seen.",
        "<div>Offers</div><main>Seen.</main><div>Cookies</div>",
        "<article><footer>Seen.</footer></article>",
        "<style>p {display: none} p.on {display: block} @media print {p {display: none}}</style><p>x<p class=on>Seen.",
        "<style>body {display: none}</style>Seen.",
    ],
)
def test_the_content_is_read(page):
    assert text_of(page) == "Seen."


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<details><summary>Keys</summary>The porter</details><figure>A map</figure>", "Keys\n\nThe porter\n\nA map"),
        ("<a>One</a><a>Two</a><button>Three</button>un<b>broken</b>", "One Two Three unbroken"),
        (
            "250<sup>3</sup>, 10<sup>-6</sup>, 2<sup>n+1</sup>, 1<sup>st</sup>.<sup>[1]</sup>",
            "250³, 10⁻⁶, 2^(n+1), 1st.[1]",
        ),
        ("CO<sub>2</sub> 101<sub>2</sub> River&shy;side", "CO2 101₂ Riverside"),
        ("<ol start=3><li><p>a<li>b<ul><li>c</ul></ol>", "3. a\n4. b\n* c"),
        ("<h2>Run</h2><pre>cd app\n# go</pre>", "## Run\n\n    cd app\n    # go"),
        ("<dl><dt>Fee<dd>Five euros.</dl>", "Fee:\n\nFive euros."),
    ],
)
def test_text_is_laid_out_as_it_is_seen(page, text):
    assert text_of(page) == text


@pytest.mark.parametrize(
    ("declaration", "encoding"),
    [
        ("", "utf-8"),
        ("", "cp1252"),
        ("", "utf-16"),
        ("<meta charset=latin1>", "cp1252"),
        ("<meta charset=gb18030>", "gb18030"),
    ],
)
def test_the_encoding_follows_the_standard(declaration, encoding):
    assert text_of(f"{declaration}<p>Inès pays £1 “or” 3 €".encode(encoding)) == "Inès pays £1 “or” 3 €"


def test_rows_are_read_with_their_heads_even_if_these_are_unmarked():
    assert table("<td>Plan<td>Price<td>Seats", "<td>Team<td>$21<td>10") == ["Plan: Team; Price: $21; Seats: 10"]
    assert table("<td>Plan<td>Price", "<td>Solo<td>$8", "<td>Team<td>$21")[1] == "Plan: Team; Price: $21"


def test_a_first_row_of_values_is_not_taken_for_heads():
    assert table("<td>Name<td>Ilse", "<td>Town<td>Velm") == ["Name: Ilse", "Town: Velm"]
    assert table("<td>Solo<td>$8<td>2", "<td>Team<td>$21<td>10") == ["Solo; $8; 2", "Team; $21; 10"]


def test_merged_cells_apply_to_all_that_they_cover():
    assert table(
        "<th rowspan=2>Town<th colspan=2>Fee",
        "<th>Day<th>Night",
        "<td rowspan=2>Velm<td>1<td>2",
        "<td colspan=2>free",
        "<td colspan=3>Closed in May",
    ) == ["Town: Velm; Fee Day: 1; Fee Night: 2", "Town: Velm; Fee Day, Fee Night: free", "Closed in May"]


def test_a_table_that_only_lays_out_a_page_is_read_as_the_page():
    assert table("<td>Menu<td><h1>Velm</h1><p>A town.") == ["Menu", "# Velm", "A town."]


@pytest.mark.parametrize("depth", [300, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(UnreadableDocument, match="nested more than 200 deep"):
        text_of("<div>" * depth + "a")


def test_an_epub_is_read_in_the_order_of_its_spine():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as book:
        book.writestr("META-INF/container.xml", '<container><rootfile full-path="book/a.opf"/></container>')
        book.writestr(
            "book/a.opf",
            '<package><title>Velm</title><item id="b" href="b%201.xhtml"/><item id="c" href="c.xhtml"/>'
            '<itemref idref="c"/><itemref idref="b"/></package>',
        )
        book.writestr("book/b 1.xhtml", "<p>Second.</p>")
        book.writestr("book/c.xhtml", "<p>First.</p>")
    document = read_bytes(content.getvalue(), "a.epub")
    assert (document.title, document.text_of()) == ("Velm", "First.\n\nSecond.")
