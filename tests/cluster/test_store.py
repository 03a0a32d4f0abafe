import threading

import pytest

from xaigate.cluster import worker
from xaigate.cluster.store import Store, files_in
from xaigate.errors import BadInput, ServiceFailed


@pytest.fixture(params=["folder", "memory"])
def store(request, tmp_path):
    return Store(str(tmp_path / "store") if request.param == "folder" else f"memory://{tmp_path.name}")


@pytest.fixture
def files(tmp_path):
    (tmp_path / "sent/maps").mkdir(parents=True)
    (tmp_path / "sent/maps/é [1].npz").write_bytes(bytes(range(256)) * 5000)
    (tmp_path / "sent/empty").touch()
    (tmp_path / "sent/link").symlink_to(tmp_path / "sent/maps/é [1].npz")  # as in the Hugging Face cache
    return files_in(tmp_path / "sent")


def contents(files):
    return {name: file.read_bytes() for name, file in files.items()}


def test_a_folder_comes_back_the_same(store, files, tmp_path):
    assert not store.has("train/a")
    store.put("train/a", files)
    assert store.has("train/a") and contents(files_in(store.get("train/a", tmp_path / "got"))) == contents(files)


def test_an_upload_is_absent_until_it_is_whole_and_a_broken_one_leaves_nothing(store, files, tmp_path):
    class Breaking:
        def open(self, mode):
            assert not store.has("train/a")
            raise ConnectionResetError

    with pytest.raises(ServiceFailed, match="ConnectionResetError"):
        store.put("train/a", files | {"last": Breaking()})
    assert not store.has("train/a") and not files_in(tmp_path / "store")


def test_a_cut_file_makes_no_folder(files, tmp_path):
    (store := Store(str(tmp_path / "store"))).put("a", files)
    (tmp_path / "store/a.tar").write_bytes((tmp_path / "store/a.tar").read_bytes()[:2_000_000])
    with pytest.raises(ServiceFailed):
        store.get("a", tmp_path / "got")
    assert not (tmp_path / "got").exists()


def test_an_unknown_protocol_is_named_without_the_password():
    with pytest.raises(BadInput, match="s4://bucket") as refusal:
        Store("s4://me:secret@bucket")
    assert "secret" not in str(refusal.value)


def test_another_worker_finds_a_lost_ones_checkpoint(store, tmp_path, monkeypatch):
    copied, put = threading.Event(), store.put
    monkeypatch.setattr(worker, "SECONDS_BETWEEN_CHECKPOINTS", 0.01)
    monkeypatch.setattr(store, "put", lambda *folder: (put(*folder), copied.set()))
    (tmp_path / "first").mkdir()
    (tmp_path / "first/checkpoint.pt").write_text("epoch 3")
    with pytest.raises(KeyboardInterrupt), worker._checkpoints(store, "checkpoints/a", tmp_path / "first"):
        assert copied.wait(60)
        raise KeyboardInterrupt
    with worker._checkpoints(store, "checkpoints/a", tmp_path / "second"):
        assert (tmp_path / "second/checkpoint.pt").read_text() == "epoch 3"
    assert not store.has("checkpoints/a")
