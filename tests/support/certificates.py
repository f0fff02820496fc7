"""A private certificate authority, and a certificate from it for 127.0.0.1."""

from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat


def write_certificates(folder):
    """Return the paths of the authority's certificate, the server's, and the server's key."""
    authority_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    authority_name = x509.Name.from_rfc4514_string("CN=Test authority")
    now = datetime.now(UTC)

    def issue(name, key, *extensions):
        builder = x509.CertificateBuilder(
            authority_name,
            name,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=1),
            now + timedelta(days=1),
        )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(Encoding.PEM)

    files = {
        "authority.pem": issue(
            authority_name,
            authority_key,
            x509.BasicConstraints(ca=True, path_length=0),
            x509.SubjectKeyIdentifier.from_public_key(authority_key.public_key()),
            x509.KeyUsage(*[False] * 5, True, *[False] * 3),  # To sign certificates only.
        ),
        "server.pem": issue(
            x509.Name.from_rfc4514_string("CN=Test server"),
            server_key,
            x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(authority_key.public_key()),
        ),
        "key.pem": server_key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return [folder / name for name in files]
