"""Certificates and proxies, as the machine is set up."""

import os
import ssl
from typing import Any, TypeVar
from urllib.request import getproxies

import certifi
import httpx
import truststore

from evenhand.errors import InputError
from evenhand.llm.endpoints import Endpoint

Client = TypeVar("Client", httpx.Client, httpx.AsyncClient)
CERTIFICATE_REMEDY = (
    "If your network inspects traffic or the server has a private certificate, add its authority to the "
    "system's certificates, or name its PEM file in SSL_CERT_FILE."
)
PROXY_REMEDY = "Check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY."
BAD_PROXY = (
    "A proxy's address cannot be used. It must begin with http://, https://, socks5:// or socks5h://, "
    f"and have a number as its port. {PROXY_REMEDY}"
)


def certificates(endpoint: Endpoint) -> ssl.SSLContext:
    """The system's and Mozilla's authorities, unless the environment names others."""
    if not endpoint.base_url.lower().startswith("https:"):
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    file, folder = os.environ.get("SSL_CERT_FILE") or None, os.environ.get("SSL_CERT_DIR") or None
    if file:
        try:
            return ssl.create_default_context(cafile=file, capath=folder)
        except OSError:
            raise InputError(
                f"SSL_CERT_FILE names {file}, which is not a readable file of PEM certificates. "
                "Correct it, or unset it to use the system's certificates."
            ) from None
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(certifi.where(), folder)
    return context


def may_use_proxy(endpoint: Endpoint) -> bool:
    return not endpoint.is_local and bool(getproxies().keys() & {"http", "https", "all"})


def open_client(kind: type[Client], endpoint: Endpoint, **options: Any) -> Client:
    try:
        # A proxy cannot reach this machine's own servers.
        return kind(follow_redirects=False, trust_env=not endpoint.is_local, **options)
    except (ValueError, httpx.InvalidURL):
        # The error's text is left out because a proxy's address may hold a password.
        raise InputError(BAD_PROXY) from None
