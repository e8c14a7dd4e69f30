import pytest

from tests.requirements import ROOT, declared


@pytest.mark.parametrize(
    ("name", "release"),
    [
        ("pydicom", "3.0.0"),  # downloads sample files when it is imported
        ("rich", "13.0.0"),  # chop_cells reverses its text
        ("rich", "13.6.0"),
        ("transformers", "4.56.0"),  # asks the hub to convert weights, whatever our switch says
        ("transformers", "4.57.6"),
        ("transformers", "5.2.0"),  # BERT's tokenizer keeps capitals, so CheXbert is wrong
        ("sacrebleu", "2.1.0"),  # raises on an empty reference
        ("numpy", "2.0.0"),  # np.unique gives an inverse of another shape
        ("mlflow", "3.17.2"),  # cannot open the databases that our releases wrote
        ("optuna", "4.9.0"),  # lacks Trial.set_constraint
    ],
)
def test_a_release_with_a_known_fault_cannot_be_installed(name, release):
    requirements = [one for one in declared() if one.name == name]
    assert requirements
    assert [one for one in requirements if release in one.specifier] == []


def test_the_lock_file_is_within_the_declared_ranges():
    lines = (ROOT / "requirements.lock").read_text().lower().replace("_", "-").splitlines()
    locked = dict(line.split()[0].split("==") for line in lines if not line.startswith("#"))
    assert [one for one in declared() if locked[one.name.lower()] not in one.specifier] == []
