from lookalike.search import Hit, Hits
from support.pictures import save_picture


def test_hits_convert_to_arrow_even_when_there_are_none():
    table = Hits([Hit("key", "7", "a.png", distance=0.5)], "query").to_arrow()
    assert table.to_pylist() == [{"id": "7", "uri": "a.png", "label": None, "distance": 0.5}]
    assert Hits([], "query").to_arrow().schema == table.schema


def test_a_notebook_shows_thumbnails_and_keeps_its_own_styles(tmp_path):
    path = str(save_picture(tmp_path / "a.png", 0))
    html = Hits([Hit("key", path, path, "coral", distance=0.5)], path, path)._repr_html_()
    assert html.count('src="data:image/jpeg') == 2 and "0.5000" in html
    rules = html.partition("<style>")[2].partition("</style>")[0].split("}")[:-1]
    assert rules and all(rule.strip().startswith(".lookalike-") for rule in rules)
