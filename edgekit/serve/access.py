"""Who may ask: anyone on this machine, or with a token, anyone who has it."""

import hmac
import ipaddress
from functools import lru_cache

from starlette.exceptions import HTTPException

from edgekit.runtime.errors import EdgekitError

SHORTEST_TOKEN = 16
_MAKE_ONE = 'EDGEKIT_TOKEN=$(python3 -c "import secrets; print(secrets.token_urlsafe())")'


def check_listening(address: str, token: str | None) -> None:
    if token is None and not is_loopback(address):
        raise EdgekitError(f"other machines can reach {address}, so it needs a token: {_MAKE_ONE}")
    if token is not None and (len(token) < SHORTEST_TOKEN or not token.isascii()):
        raise EdgekitError(f"a token needs {SHORTEST_TOKEN} or more ASCII characters: {_MAKE_ONE}")


def check_request(headers: dict[bytes, bytes], token: bytes | None) -> None:
    if token:
        scheme, _, given = headers.get(b"authorization", b"").partition(b" ")
        if scheme.lower() != b"bearer" or not hmac.compare_digest(given.strip(), token):
            remedy = "the token is missing or wrong: send `Authorization: Bearer TOKEN`"
            raise HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})
    # Any web page can point a name of its own at 127.0.0.1, and would then be let in.
    elif not _is_local_name(headers.get(b"host", b"localhost")):
        raise HTTPException(403, "ask for localhost, or start the service with a token")


def is_loopback(address: str) -> bool:
    try:
        return address.lower() == "localhost" or ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


@lru_cache(16)
def _is_local_name(host: bytes) -> bool:
    name = host.decode("latin-1")
    return is_loopback(name[1:].partition("]")[0] if name[:1] == "[" else name.partition(":")[0])
