"""Holds a request against oVirt's own SDK: it must have a service for the path, and write the same body."""

import inspect
from xml.etree import ElementTree

from ovirtsdk4 import Error, services
from ovirtsdk4.reader import Reader
from ovirtsdk4.writer import Writer
from stand import Violation


def canonical(element):
    children = sorted(canonical(child) for child in element)
    return element.tag, sorted(element.attrib.items()), "" if children else element.text or "", children


def read(method, path, query, body):
    """Returns `Service.method`, the IDs in the path, and the body as the SDK's object."""
    steps = path.split("/")
    verb = {"GET": "get", "PUT": "update", "DELETE": "remove", "POST": "add"}[method]
    # The SDK's reader passes over what it does not know, and its writer then leaves that out.
    content = Reader.read(body) if body else None
    if body and canonical(ElementTree.fromstring(Writer.write(content))) != canonical(ElementTree.fromstring(body)):
        raise Violation("the SDK does not write this body")
    if type(content).__name__ == "Action":
        verb = steps.pop()
    try:
        service = services.SystemService(None, "").service("/".join(steps))
    except Error as error:
        raise Violation("no service has this path") from error
    verb = "list" if verb == "get" and hasattr(service, "list") else verb
    known = {"correlation_id", *inspect.signature(getattr(service, verb)).parameters}
    given = {*query, *(child.tag for child in ElementTree.fromstring(body) if type(content).__name__ == "Action")} if body else {*query}
    if given - known:
        raise Violation(f"{verb} has no parameters {given - known}")
    return f"{verb}_{type(service).__name__.removesuffix('Service')}".lower(), steps[1::2], content
