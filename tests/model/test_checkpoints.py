import pytest
import torch

from medcycle.errors import InputError
from medcycle.model.checkpoints import Checkpoint
from medcycle.model.data.text.vocabulary import Vocabulary
from medcycle.model.methods import build_network
from medcycle.model.training import tensor_files


@pytest.fixture
def checkpoint(tiny_config):
    config, words = tiny_config({"loss.cm": 2}), Vocabulary(["clear", "lungs", "."])
    network = build_network(config, words)
    return Checkpoint(network=network, config=config, vocabulary=words, stage="s", epoch=2, step=7)


def test_a_checkpoint_alone_writes_the_same_reports(checkpoint, tmp_path):
    checkpoint.save(tmp_path)
    loaded, images = Checkpoint.load(tmp_path), torch.randint(256, (3, 32, 32)).byte().numpy()
    assert (loaded.config, loaded.stage, loaded.epoch, loaded.step) == (
        checkpoint.config,
        "s",
        2,
        7,
    )
    torch.testing.assert_close(loaded.network.state_dict(), checkpoint.network.state_dict())
    first, second = (c.network.reports(images) for c in (checkpoint, loaded))
    assert first == second


def test_a_failed_write_leaves_the_last_checkpoint_whole(checkpoint, tmp_path, monkeypatch):
    def fill_the_disk(path, data):
        path.write_text("half")
        raise OSError("No space left on device")

    checkpoint.save(tmp_path)
    monkeypatch.setattr("pathlib.Path.write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoint.save(tmp_path)
    assert Checkpoint.load(tmp_path).step == 7
    assert [path.name for path in tmp_path.iterdir()] == ["model.safetensors"]


def test_an_absent_or_newer_checkpoint_is_refused(checkpoint, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no readable medcycle checkpoint"):
        Checkpoint.load(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(tensor_files, "FORMAT", tensor_files.FORMAT + 1)
        checkpoint.save(tmp_path)
    with pytest.raises(InputError, match="newer medcycle"):
        Checkpoint.load(tmp_path)
