from hypothesis import given
from hypothesis import strategies as st
from schwifty import IBAN

from counterfoil.common.directory import Directory
from counterfoil.common.settings import Settings

DIRECTORY = Directory(Settings())


@given(st.integers(0, 10**8 - 1).map("{:08}".format))
def test_each_name_of_an_account_leads_to_its_code(number):
    code = f"liability.customer.{number}.EUR"
    iban = IBAN.generate("GB", "CFOL", number, "990001")
    assert DIRECTORY.iban(code) == str(iban)
    for name in (iban.formatted.lower(), f"99-00-01 {number}", number, code):
        assert DIRECTORY.account(name, "EUR") == code
    foreign = str(IBAN.generate("GB", "NWBK", number, "990001"))
    for name in (foreign, f"200000{number}", code.replace("EUR", "USD")):
        assert DIRECTORY.account(name, "EUR") is None
