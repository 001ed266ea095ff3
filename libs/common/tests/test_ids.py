from hashlib import blake2b
from uuid import RFC_4122, UUID

from counterfoil.common.ids import derive_id, fingerprint


def test_a_fingerprint_is_the_digest_of_this_exact_text():
    """Fingerprints are stored, so a library that wrote JSON differently would break replays."""
    text = r'["journal",[["a",true,"1.5"]],null,{"k":"Würth \"\\\n\u0001/😀"},7]'
    meaning = ("journal", [("a", True, "1.5")], None, {"k": 'Würth "\\\n\x01/😀'}, 7)
    assert fingerprint(*meaning) == blake2b(text.encode(), digest_size=16).digest()


def test_a_derived_id_is_a_version_8_uuid_that_depends_on_every_part():
    ids = [derive_id("ab", "c"), derive_id("a", "bc"), derive_id("ab", "c", 1)]
    assert len(set(ids)) == 3
    assert {(UUID(id).version, UUID(id).variant) for id in ids} == {(8, RFC_4122)}
    assert ids[0][:8] == blake2b(b'["ab","c"]', digest_size=16).hexdigest()[:8]
