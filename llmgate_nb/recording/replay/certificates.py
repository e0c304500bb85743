"""Whom the app and our forwarding trust: the user's own authorities, and a throwaway one of ours."""

import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

# Each client reads one of these, and a shell may have set any.
TRUST_VARIABLES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "HTTPLIB2_CA_CERTS", "DENO_CERT"),
)


class Bundle:
    """A temporary file of the authorities that the user's variables name, or else of the usual ones."""

    def __init__(self, variables: Mapping[str, str], more: bytes = b"") -> None:
        import certifi

        files = [variables.get(name) for name in TRUST_VARIABLES]
        if "SSL_CERT_FILE" not in variables:
            files += [certifi.where(), ssl.get_default_verify_paths().cafile]
        if folder := variables.get("SSL_CERT_DIR"):
            files += map(str, Path(folder).glob("*.[0-9]"))
        found = dict.fromkeys(_certificates(filter(None, dict.fromkeys(files))))
        self._folder = TemporaryDirectory(prefix="llmgate-trust-")
        self.path = str(Path(self._folder.name, "authorities.pem"))
        Path(self.path).write_bytes(more + b"".join(found))

    def close(self) -> None:
        self._folder.cleanup()


def _certificates(files: Iterable[str]) -> Iterable[bytes]:
    """One by one, since the files overlap and each client takes time over every certificate."""
    start, end = ssl.PEM_HEADER.encode(), ssl.PEM_FOOTER.encode()
    for file in files:
        with suppress(OSError):  # The app would not have found it either.
            for rest in Path(file).read_bytes().split(start)[1:]:
                yield start + rest.partition(end)[0] + end + b"\n"


def throwaway_authority(hosts: Iterable[str]) -> tuple[bytes, ssl.SSLContext]:
    """Its certificate, and what our server needs to answer as these hosts. Its key is never stored."""
    import trustme  # It takes a tenth of a second, and most gates need none.

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(*hosts).configure_cert(context)
    return authority.cert_pem.bytes(), context
