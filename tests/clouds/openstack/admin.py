"""Calls to the services, from inside their host."""

import time

from keystoneauth1 import exceptions, session
from keystoneauth1.identity import v3

PASSWORD = "hunter2 &=%<é"
KEYSTONE, NOVA, GLANCE = "5000/v3", "8774/v2.1", "9292/v2"
NEUTRON, CINDER = "9696/v2.0", "8776/v3"
PATIENCE = 300


def until(check):
    """The services take their time to start."""
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            if result := check():
                return result
        except exceptions.ClientException:
            if time.monotonic() > deadline:
                raise
        if time.monotonic() > deadline:
            raise TimeoutError(check)
        time.sleep(0.3)


class Account:
    def __init__(self, user="admin", password="admin", project="admin"):
        domains = {"user_domain_id": "default", "project_domain_id": "default"}
        auth = v3.Password(f"http://127.0.0.1:{KEYSTONE}", username=user, password=password, project_name=project, **domains)
        self.session = session.Session(auth)

    def call(self, method, service, path, body=None, **more):
        headers = {"X-OpenStack-Nova-API-Version": "2.52"} | more.pop("headers", {})
        answer = self.session.request(f"http://127.0.0.1:{service}/{path}", method, json=body, headers=headers, **more)
        return answer.json() if answer.content else {}

    def create(self, service, kind, path=None, **fields):
        return self.call("POST", service, path or f"{kind.replace('_', '-')}s", {kind: fields})[kind]

    def list(self, service, path):
        key, found, marker = path.split("?")[0].removesuffix("/detail").split("/")[-1], [], ""
        while True:
            page = self.call("GET", service, f"{path}{'&' if '?' in path else '?'}{marker}")
            found += page[key]
            if not any(link["rel"] == "next" for link in page.get(f"{key}_links", [])):
                return found
            marker = f"marker={found[-1]['id']}"
