import io
import re
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from lookalike.core.errors import LookalikeError
from lookalike.search import Hit, Hits
from lookalike.search.display import sheet
from lookalike.search.display.sheet import write_contact_sheet


@pytest.fixture
def flag(tmp_path):
    """Red on the left and blue on the right."""
    picture = Image.new("RGB", (800, 400), "red")
    picture.paste("blue", (400, 0, 800, 400))
    picture.save(tmp_path / "flag.png")
    return str(tmp_path / "flag.png")


def hit(uri, key="key", **more):
    return Hit(key, f"id of {key}", uri, distance=0.25, **more)


def pictures(html):
    urls = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', html)
    return [Image.open(io.BytesIO(b64decode(url))) for url in urls]


def written(results, folder):
    return write_contact_sheet(results, folder / "new" / "sheet.html").read_text(encoding="utf-8")


def test_the_query_comes_first_and_a_tile_shows_its_region(flag, tmp_path):
    hits = Hits([hit(flag, region=(400, 0, 400, 400))], "query", np.zeros((9, 5), np.uint8))
    query, tile = pictures(written([hits], tmp_path))
    assert query.size == (5, 9)
    assert tile.size == (200, 200) and tile.getpixel((9, 9)) == pytest.approx((0, 0, 255), abs=3)


def test_a_query_by_id_shows_the_indexed_image(flag, tmp_path):
    assert len(pictures(written([Hits([hit(flag)], "id of key", "id of key")], tmp_path))) == 2


def test_names_stay_text(flag, tmp_path):
    hits = Hits([hit(flag, key='"><script>', label="<script>")], "<script>\udcff")
    html = written([hits], tmp_path)
    assert "<script" not in html and "· &lt;script&gt;" in html


def test_images_that_are_gone_or_never_were_leave_a_gap(flag, tmp_path):
    hits = Hits([hit(flag + ".gone", "a"), hit("", "b"), hit(flag, "c")], "query")
    html = written([hits, Hits([], "lonely")], tmp_path)
    assert html.count("No picture") == 2 and len(pictures(html)) == 1
    assert "No image matches" in html


def test_a_sheet_says_when_it_is_cut_short(flag, tmp_path, monkeypatch):
    monkeypatch.setattr(sheet, "MOST_ON_A_SHEET", 3)
    html = written([Hits([hit(flag)] * 2, "query")] * 4, tmp_path)
    assert "The first 3 of 8 images" in html and len(pictures(html)) == 3


def test_a_path_that_cannot_be_written(tmp_path):
    with pytest.raises(LookalikeError, match="Cannot write"):
        write_contact_sheet([], tmp_path)
