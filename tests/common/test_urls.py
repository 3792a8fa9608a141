"""No part of a password or a signature is shown, however the URL is written."""

import pytest

from mlw_plugins.common.urls import has_login
from mlw_plugins.hosting import without_secrets

PASSWORDS = ["plain", "a:b", "a::b", "a/b", "/ab", "a@b", "a@b/c:d", "a/b@c", "a?b", "a?b=c", "a@b?c", "a#b c", "1234"]


@pytest.mark.parametrize("password", PASSWORDS)
@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgresql+psycopg://ann:{}@db:5432/shop?application_name=a@b", "postgresql+psycopg://db:5432/shop"),
        ("postgresql://ann@corp:{}@[::1]:5432/shop", "postgresql://[::1]:5432/shop"),
        ("postgresql://ann@db:5432/shop?password={}&sslmode=require", "postgresql://db:5432/shop"),
        ("postgresql://db/shop?sslmode=require&password={}", "postgresql://db/shop"),
        ("https://ann:{}@host", "https://host"),
        ("redis://:{}@host/0", "redis://host/0"),
        ("simplecache::zip://a.csv::sftp://ann:{}@host/all.zip", "simplecache::zip://a.csv::sftp://host/all.zip"),
    ],
)
def test_a_password_goes_whole(url, shown, password):
    assert without_secrets(url.format(password)) == shown
    assert without_secrets(url.format(password), variables=True) == url.format("${PASSWORD}")


@pytest.mark.parametrize("scheme", ["postgresql", "s3"])
def test_a_password_may_begin_like_a_port(scheme):
    assert without_secrets(url := f"{scheme}://ann:12/ab@host/shop") == f"{scheme}://host/shop"
    assert has_login(url)


def test_a_token_goes_from_the_users_place_and_from_the_query():
    assert without_secrets("https://t0ken@host/a.csv?t0ken") == "https://host/a.csv"
    signed = "https://host:8443/a.csv?X-Amz-Expires=60&X-Amz-Signature={}&sig={}&api_key={}&design=b"
    assert without_secrets(signed.format("a@b", "c/d", "e")) == "https://host:8443/a.csv"
    assert without_secrets(signed.format("a@b", "c/d", "e"), variables=True) == signed.format(
        "${X_AMZ_SIGNATURE}", "${SIG}", "${API_KEY}"
    )


@pytest.mark.parametrize(
    "text",
    [
        "s3://bucket/owner=ann@shop/at=09:30/a@2.csv",
        "https://host:8443/ann@shop/a.csv",
        "http://[::1]:8443/ann@shop/a.csv",
        "sqlite:///C:/ann@shop.db",
        "zip://a.csv::s3://bucket/ann@shop.zip",
        "what now?: ann@shop.csv",
    ],
)
def test_text_without_a_secret_is_unchanged(text):
    assert without_secrets(text) == without_secrets(text, variables=True) == text
    assert not has_login(text)
