import pytest

from medcycle.results.outputs import papers_tables
from medcycle.results.recorded.sweeps import choose_sweeps
from medcycle.results.tables.measurements import Measurements
from medcycle.results.tables.sweep_tables import sweep_tables
from tests.invented_runs import InventedStore


@pytest.fixture
def runs():
    return InventedStore()


@pytest.fixture(scope="session")
def tables_of():
    """Every table of a store, by the name of its files."""

    def build(reader, *names):
        sweeps = [Measurements(sweep) for sweep in choose_sweeps(reader, names)]
        tables = [table for one in sweeps for table in sweep_tables(one)] + papers_tables(sweeps)
        return {table.stem.removeprefix("papers/"): table for table in tables}

    return build
