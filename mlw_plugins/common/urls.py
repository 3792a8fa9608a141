"""The logins and other secrets in URLs. People write passwords unescaped, so `urlsplit` would cut them short."""

import re

_LINK = re.compile(r"::(?=(?:\w+::)*[A-Za-z][\w+.-]*://)")  # As in zip://rows.csv::s3://bucket/all.zip.
_QUERY = re.compile(r"\?[\w.-]+=")
_PARAMETER = re.compile(r"(?<=[?&])([\w.-]+)=[^&]+")
_SECRET_NAME = re.compile(r"passw|pwd|secret|token|credential|odbc_connect|sig(nature)?$|(^|api|access)[_-]?key", re.I)
_FILE_SERVERS = {"http", "https", "ftp", "sftp", "ssh", "smb", "hdfs", "webhdfs"}


def without_secrets(url: str, *, variables: bool = False) -> str:
    """Return a URL without its login and its query, to be shown. Text that is no URL stays as it is.

    With ``variables`` it stays usable: only the password, and parameters named like secrets, give way to ``${NAME}``.
    A password may hold any character, so it is taken to end at the last @ before the query.

    Examples
    --------
    >>> without_secrets("postgresql://ann:p@ss/word@db/shop?sslmode=require")
    'postgresql://db/shop'
    >>> without_secrets("postgresql://ann:p@ss/word@db/shop?sslmode=require", variables=True)
    'postgresql://ann:${PASSWORD}@db/shop?sslmode=require'
    """
    links = []
    for link in _LINK.split(url):
        scheme, slashes, rest = link.partition("://")
        login, place = _split_login(scheme, rest)
        if variables:
            user, colon, _ = login.partition(":")
            rest = (f"{user}:${{PASSWORD}}@" if colon else login) + _PARAMETER.sub(_as_variable, place)
        else:
            rest = place.partition("?")[0]
        links.append(scheme + slashes + rest)
    return "::".join(links)


def secret_parts(url: str) -> dict[str, str]:
    """Return each password and secret parameter with the marks around it, and the same with stars for the secret."""
    parts = {}
    for link in _LINK.split(url):
        login, place = _split_login(*link.partition("://")[::2])
        if password := login.partition(":")[2]:
            parts[f":{password}"] = ":***@"
        parts |= {each[0]: f"{each[1]}=***" for each in _PARAMETER.finditer(place) if _SECRET_NAME.search(each[1])}
    return parts


def has_login(url: str) -> bool:
    return any(_split_login(*link.partition("://")[::2])[0] for link in _LINK.split(url))


def _split_login(scheme: str, rest: str) -> tuple[str, str]:
    """What follows a scheme, as the login with its @ and the remainder."""
    if _has_password(scheme, rest):
        query = _QUERY.search(rest, rest.index("@", rest.index(":")))
        end = rest.rfind("@", 0, query.start() if query else None)
    else:
        end = re.split("[/?]", rest)[0].rfind("@")  # A later one is in the path, as in owner=ann@shop/.
    return rest[: end + 1], rest[end + 1 :]


def _has_password(scheme: str, rest: str) -> bool:
    user, _, after = rest.partition(":")
    if "@" not in after or re.search(r"[/?\[]", user):  # A bracket opens an IPv6 address.
        return False
    # A file server's driver reads host:80/a@b as a port and a path, and a database's as a password.
    is_port = re.match(r"\d+[/?]", after) and (scheme in _FILE_SERVERS or "@" not in _QUERY.split(after)[0])
    return not is_port


def _as_variable(parameter: re.Match[str]) -> str:
    name = parameter[1]
    return f"{name}=${{{re.sub('[.-]', '_', name).upper()}}}" if _SECRET_NAME.search(name) else parameter[0]
