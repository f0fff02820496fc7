import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lookalike.core.errors import UsageError
from lookalike.descriptors import describe
from lookalike.pipeline import export_index
from lookalike.pipeline.execution import extraction
from support.indexes import counts


def test_an_export_is_a_plain_table(embedded, photos, tmp_path):
    embedded.index(photos)
    file, rows = export_index(tmp_path / "out", embedded.store)
    table = pq.read_table(file).to_pylist()
    assert rows == len(table) == 24
    for row in table:
        assert row["metadata"] == {"folder": row["label"]}
        np.testing.assert_allclose(row["lbp"], describe(row["uri"], "lbp"), rtol=1e-6)


@pytest.mark.parametrize("out", ["folder", "file.parquet"])
def test_an_index_moves_to_a_server_without_decoding(
    embedded, server, photos, tmp_path, plugin, monkeypatch, out
):
    embedded.index(photos, "lbp,centred")
    export_index(tmp_path / out, embedded.store)
    monkeypatch.setattr(extraction, "decode", None)
    assert counts(server.index(tmp_path / out, None)) == {"added": 24}
    assert server.contents() == embedded.contents()
    assert counts(server.reindex()) == {"unchanged": 24}
    with embedded.searcher() as here, server.searcher() as there:
        assert there.search(photos / "sky/0.png") == here.search(photos / "sky/0.png")


def test_nothing_is_overwritten_by_accident(embedded, photos, tmp_path):
    embedded.index(photos)
    pq.write_table(pa.table({"mine": [1]}), tmp_path / "mine.parquet")
    with pytest.raises(UsageError, match="not overwritten"):
        export_index(tmp_path / "mine.parquet", embedded.store)
    file, _ = export_index(tmp_path / "out.parquet", embedded.store)
    with pytest.raises(UsageError, match="--rebuild"):
        embedded.index(file, None)
    assert counts(embedded.index(file, None, rebuild=True)) == {"added": 24}
