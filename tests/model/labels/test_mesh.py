import pytest

from medcycle.model.labels.mesh import mesh_labels
from medcycle.model.labels.schema import OBSERVATIONS, POSITIVE


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ("normal", {"No Finding"}),
        ("No Indexing", set()),
        ("", set()),
        ("Cardiomegaly/severe; fractures, bone /ribs", {"Cardiomegaly", "Fracture"}),
        ("Thickening/right/pleura", {"Pleural Other"}),
        ("Thickening/bronchi;Pleura/right", set()),
        ("Pericardial Effusion", set()),
        ("Hydropneumothorax/right", {"Pneumothorax", "Pleural Effusion"}),
    ],
)
def test_known_values(terms: str, expected: set[str]) -> None:
    labels = zip(OBSERVATIONS, mesh_labels([terms])[0], strict=True)
    assert {name for name, value in labels if value == POSITIVE} == expected
