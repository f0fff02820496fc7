import csv
import io

import pytest
from markdown_it import MarkdownIt
from markupsafe import Markup

from lookalike.evaluation.reports.tables import Table


def table(*texts):
    return Table("t", "T", ["label", "score"], [[text, -0.25] for text in texts])


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-2", "@SUM(A1)", " =1", "\tx", "007", "1e5", "3/4", "1" * 17]
)
def test_csv_shields_what_a_spreadsheet_would_run_or_rewrite(text):
    assert list(csv.reader(io.StringIO(table(text).to_csv())))[1] == [f"'{text}", "-0.25"]


@pytest.mark.parametrize("text", ["bus", "0", "12", "NA", 'a,"b"\nc', "3 wheels", "a-b"])
def test_csv_leaves_other_text_alone(text):
    assert list(csv.reader(io.StringIO(table(text).to_csv())))[1] == [text, "-0.25"]


def test_csv_files_with_accents_tell_excel_their_encoding(tmp_path):
    assert table("café").write(tmp_path)[0].read_bytes().startswith(b"\xef\xbb\xbf")
    assert table("cafe").write(tmp_path)[0].read_bytes().startswith(b'"label"')


@pytest.mark.parametrize("text", ["a|b", "*a* _b_ `c`", "<i>&amp;", "[a](b)", "a\\", "~~a~~"])
def test_markdown_renders_text_as_typed(text):
    html = MarkdownIt("js-default", {"html": True}).render(table(text).to_markdown())
    cell = html.split('<td style="text-align:left">')[1].split("</td>")[0]
    assert "<" not in cell and Markup(cell).unescape() == text


def test_latex():
    rows = [["[a]_b & 5% \\x{y}\n~", 0.5], ["c", None]]
    assert Table("t", "T", ["$", "P@10"], rows, bold=[(0, 1)]).to_latex().splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"\$ & P@10 \\",
        r"\midrule",
        r"{[}a{]}\_b \& 5\% \textbackslash{}x\{y\} \textasciitilde{} & \textbf{0.500} \\",
        r"c & -- \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_html_and_arrow():
    assert "<td>&lt;b&gt;</td>" in table("<b>").to_html()
    assert table("=1").to_arrow().to_pylist() == [{"label": "=1", "score": -0.25}]
