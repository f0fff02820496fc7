import pytest


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder."""
    (folder := tmp_path.resolve() / "here").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(scope="session")
def datasets(tmp_path_factory):
    """Hugging Face's library, kept off the network and out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_DATASETS_OFFLINE", "1")
        patch.setenv("HF_DATASETS_CACHE", str(tmp_path_factory.mktemp("datasets")))
        import datasets
    datasets.disable_progress_bars()
    return datasets
