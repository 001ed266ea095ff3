"""A certificate authority of the test's own."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

_PEM = serialization.Encoding.PEM


class Authority:
    def __init__(self, folder, name="authority"):
        self._folder, self._name = folder, name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.file = folder / f"{name}.pem"
        authority = x509.BasicConstraints(ca=True, path_length=None)
        signs = x509.KeyUsage(True, False, False, False, False, True, True, False, False)
        self.file.write_bytes(self._sign(name, self._key, authority, signs))

    def issue(self, name, password=None):
        """The certificate's file and the key's. It is good for 127.0.0.1, but not localhost."""
        key = ec.generate_private_key(ec.SECP256R1())
        cert_file, key_file = (self._folder / f"{self._name}-{name}.{e}" for e in ("crt", "key"))
        address = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
        cert_file.write_bytes(self._sign(name, key, address))
        lock = serialization.NoEncryption()
        if password:
            lock = serialization.BestAvailableEncryption(password.encode())
        key_file.write_bytes(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, lock))
        return cert_file, key_file

    def _sign(self, name, key, *extensions):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            *(_called(self._name), _called(name), key.public_key(), x509.random_serial_number()),
            *(now - timedelta(days=1), now + timedelta(days=1)),
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        )
        for extension in (*extensions, *identifiers):
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(_PEM)


def _called(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
