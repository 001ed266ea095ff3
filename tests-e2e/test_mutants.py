import pytest

from mutants.defects import DEFECTS
from mutants.model import CHECKOUT, Defect, Edit
from mutants.trial import judge

MONEY = "libs/common/src/counterfoil/common/money.py"
ITS_TESTS = ("libs/common/tests/test_money.py",)


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.name)
def test_every_defect_still_applies_to_the_source(defect):
    """If not, mend its text in tests-support/mutants/defects.py and run `make mutants`."""
    for path, text in defect.sources(CHECKOUT).items():
        assert text != (CHECKOUT / path).read_text()
    assert [path for path in defect.tests if not (CHECKOUT / path).exists()] == []


@pytest.mark.long
@pytest.mark.parametrize(
    ("edit", "kind", "detail"),
    [
        (Edit(MONEY, "LIMIT = 10**78", "LIMIT = 10"), "caught", "test_money.py::test_"),
        (Edit(MONEY, "LIMIT = 10**78", "LIMIT = 100**39"), "survived", "no test failed"),
        (Edit(MONEY, "LIMIT = 10**78", "LIMIT = absent"), "error", "NameError"),
        (Edit(MONEY, "LIMIT = 10**78", "LIMIT = ("), "error", "unreadable"),
        (Edit(MONEY, "LIMIT = 10**79", "LIMIT = 1"), "error", "0 times"),
        (Edit("Makefile", "BIN := ", "BIN = "), "error", "never read"),
    ],
)
def test_only_a_test_that_fails_on_the_planted_source_is_a_catch(edit, kind, detail):
    before = (CHECKOUT / edit.path).read_text()
    verdict = judge(Defect("trial", (edit,), ITS_TESTS), CHECKOUT, whole_suite=False)
    assert verdict.kind == kind and detail in verdict.detail, verdict
    assert (CHECKOUT / edit.path).read_text() == before
