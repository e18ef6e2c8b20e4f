"""The controls that stand.py describes, for a real OpenStack."""

import base64
import gzip
import json
import socket
import sys
import time
from pathlib import Path

from admin import CINDER, GLANCE, KEYSTONE, NEUTRON, NOVA, PASSWORD, Account, until
from stand import serve


class Controls:
    def __init__(self, front):
        self.front, self.admin, self.member = front, Account(), Account("member", PASSWORD, "team")
        self.project, self.user = self.member.session.get_project_id(), self.member.session.get_user_id()
        self.cinder = f"{CINDER}/{self.project}"

    def servers(self):
        return self.admin.list(NOVA, "servers/detail?all_tenants=1")

    def named(self, name):
        """The oldest, since a test plants its namesakes first."""
        return min((it for it in self.servers() if it["name"] == name), key=lambda it: it["created"])["id"]

    def secret(self, auth):
        cloud = {"auth": {"auth_url": f"{self.front}/5000"} | auth, "region_name": "lab"}
        return {"clouds.yaml": json.dumps({"clouds": {"lab": cloud}})}

    def control_setup(self, _):
        path = f"users/{self.user}/application_credentials"
        other = self.member.create(KEYSTONE, "application_credential", path, name=str(time.time()), secret="hunter2-other")
        password = {"username": "member", "password": PASSWORD, "project_name": "team"}
        return {
            "secret": self.secret(password),
            "wrongSecret": self.secret(password | {"password": "hunter2-wrong"}),
            "otherSecret": self.secret({"application_credential_id": other["id"], "application_credential_secret": other["secret"]}),
            "elsewhereSecret": self.secret({"username": "admin", "password": "admin", "project_name": "admin"}),
            "variables": {
                "OPENSTACK_FLAVOR": "medium",
                "OPENSTACK_IMAGE": "node",
                "OPENSTACK_NETWORK": "nodes",
                "OPENSTACK_SECURITY_GROUP": "kubernetes",
                "OPENSTACK_FLOATING_IP": "192.0.2.9",
            },
        }

    def control_state(self, _):
        vms = [
            {
                "name": it["name"],
                "id": it["id"],
                "running": it["status"] == "ACTIVE",
                "cpus": it["flavor"]["vcpus"],
                "memoryMiB": it["flavor"]["ram"],
                "userData": (data := it.get("OS-EXT-SRV-ATTR:user_data")) and gzip.decompress(base64.b64decode(data)).decode(),
            }
            for it in self.servers()
        ]
        ports = [it for it in self.member.list(NEUTRON, "ports") if not it["device_owner"].startswith("network:")]
        floating = self.member.list(NEUTRON, "floatingips")[0]["port_id"]
        endpoint = [it for it in ports if it["fixed_ips"][0]["ip_address"] == "10.9.255.2"]
        volumes = [it["name"] for it in self.member.list(self.cinder, "volumes")]
        return {
            "vms": vms,
            "parts": [f"port {it['name']}" for it in ports if it not in endpoint] + [f"volume {it}" for it in volumes if it != "volume"],
            "endpoint": [it["name"] for it in endpoint] + ["floating IP"] * bool(floating),
            "targets": [it["fixed_ips"][0]["ip_address"] for it in ports if it["allowed_address_pairs"]],
            "hasVolume": "volume" in volumes,
        }

    def control_destroy(self, name):
        server = self.named(name)
        self.member.call("DELETE", NOVA, f"servers/{server}")
        until(lambda: all(it["id"] != server for it in self.servers()))

    def control_stop(self, name):
        self.member.call("POST", NOVA, f"servers/{self.named(name)}/action", {"os-stop": None})

    def control_plant(self, name):
        image = self.member.list(GLANCE, "images")[0]["id"]
        server = self.member.create(NOVA, "server", name=name, flavorRef="1", imageRef=image, networks="none")["id"]
        until(lambda: self.member.call("GET", NOVA, f"servers/{server}")["server"]["status"] == "ACTIVE")

    def control_attach(self, name):
        volume = self.member.create(self.cinder, "volume", name="volume", size=1)["id"]

        def has_status(status):
            return self.member.call("GET", self.cinder, f"volumes/{volume}")["volume"]["status"] == status

        until(lambda: has_status("available"))
        self.member.create(NOVA, "volumeAttachment", f"servers/{self.named(name)}/os-volume_attachments", volumeId=volume)
        until(lambda: has_status("in-use"))

    def control_expire(self, _):
        """A new password, even the same one, ends every token that was issued by that second."""
        self.admin.call("PATCH", KEYSTONE, f"users/{self.user}", {"user": {"password": PASSWORD}})
        time.sleep(1.1)
        self.member.session.invalidate()

    def control_quota(self, name):
        quota = {"instances": 0 if name == "full" else 10, "force": True}
        self.admin.call("PUT", NOVA, f"os-quota-sets/{self.project}", {"quota_set": quota})

    def control_room(self, name):
        """With the only host disabled, the scheduler finds none."""
        change = {"host": socket.gethostname(), "binary": "nova-compute"}
        self.admin.call("PUT", NOVA, f"os-services/{'disable' if name == 'full' else 'enable'}", change)

    def control_creations(self, name):
        flag = Path("/run/builds-fail")
        if name == "fail":
            flag.touch()
        else:
            flag.unlink()


serve(Controls(sys.argv[1]), "0.0.0.0", 8000)
