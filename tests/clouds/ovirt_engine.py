"""A stand for oVirt's engine. Requests and answers pass through the vendor's SDK; what happens between them is a model."""

import itertools
import json
import sys
import time
import uuid
from urllib.parse import parse_qsl

import ovirt_schema
import yaml
from ovirtsdk4 import types
from ovirtsdk4.writer import Writer
from stand import FAILURE, Violation, serve

API = "/ovirt-engine/api/"
PASSWORD = "hunter2 &=%<é"
JOB_SECONDS = 0.3
# What the engine puts before a custom script.
PREAMBLE = "#cloud-config\nruncmd: [the engine's own]\nssh_pwauth: true\ndisable_root: 0\n"
DOWN, UP = types.VmStatus.DOWN, types.VmStatus.UP


class Refusal(Exception):
    """An HTTP status, and the fault's detail."""


def new_id():
    return str(uuid.uuid4())


class Engine:
    def __init__(self, front):
        self.front, self.numbers, self.tokens = front, itertools.count(1), set()
        self.vms, self.nics, self.attached, self.disks, self.data = {}, {}, {}, set(), {}
        self.jobs, self.events, self.running, self.query = {}, {}, [], {}
        self.is_full = self.fails = False

    def answer(self, method, path, query, headers, body):
        self.finish_jobs()
        if path == "/ovirt-engine/sso/oauth/token":
            return self.log_in(dict(parse_qsl(body)))
        if headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
            return 401, "text/html", "<html><body>Unauthorized</body></html>"
        if headers["Version"] != "4" or headers["Accept"] != "application/xml" or not path.startswith(API):
            raise Violation("this is not for version 4 of the API")
        name, ids, content = ovirt_schema.read(method, path.removeprefix(API), query, body)
        if ids and path.startswith(API + "vms") and ids[0] not in self.vms:
            return 404, "text/plain", ""
        try:
            if name == "list_jobs" and "-plain-" in headers["Authorization"]:
                raise Refusal(400, "Query execution failed due to insufficient permissions.")
            self.query = query
            result = getattr(self, name)(*ids, *([content] if content else [])) or types.Action(status="complete")
        except Refusal as refusal:
            status, detail = refusal.args
            return status, "application/xml", Writer.write(types.Fault(reason="Operation Failed", detail=f"[{detail}]"))
        text = Writer.write(result[1], root=result[0]) if isinstance(result, tuple) else Writer.write(result)
        return 200, "application/xml", text

    def log_in(self, form):
        if (form["grant_type"], form["scope"]) != ("password", "ovirt-app-api"):
            raise Violation("this grants no access to the API")
        if form["username"] not in ("admin@internal", "plain@internal") or form["password"] != PASSWORD:
            refusal = {"error": "access_denied", "error_description": "Cannot authenticate user"}
            return 400, "application/json", json.dumps(refusal)
        token = f"secret-token-{form['username'][:5]}-{new_id()}"
        self.tokens.add(token)
        return 200, "application/json", json.dumps({"access_token": token, "token_type": "bearer"})

    def searched(self, field):
        name, value = self.query["search"].split("=")
        if name != field:
            raise Violation(f"this is not searched by {name}")
        return value

    def start_job(self, description, end):
        job = types.Job(id=new_id(), description=description, status=types.JobStatus.STARTED)
        self.jobs[self.query["correlation_id"]] = job
        self.running.append((time.monotonic() + JOB_SECONDS, self.query["correlation_id"], end))

    def finish_jobs(self):
        while self.running and self.running[0][0] < time.monotonic():
            _, correlation, end = self.running.pop(0)
            failure = end()
            self.jobs[correlation].status = types.JobStatus.FAILED if failure else types.JobStatus.FINISHED
            self.events[correlation] = [types.Event(description=failure, severity=types.LogSeverity.ERROR)] * bool(failure)

    def list_jobs(self):
        return "jobs", [job for correlation, job in self.jobs.items() if correlation == self.searched("correlation_id")]

    def list_events(self):
        return "events", self.events.get(self.searched("correlation_id"), [])

    def list_clusters(self):
        return "clusters", [types.Cluster(id="cluster1", name="Default")] * (self.searched("name") == "Default")

    def list_clusternetworks(self, _):
        return "networks", [types.Network(id="network1")]

    def list_vnicprofiles(self):
        """The first is in another data centre."""
        profile = types.VnicProfile
        return "vnic_profiles", [profile(id=f"profile{n}", name="ovirtmgmt", network=types.Network(id=f"network{n}")) for n in (2, 1)]

    def list_vms(self):
        return "vms", [vm for vm in self.vms.values() if vm.name == self.searched("name")]

    def get_vm(self, vm):
        return self.vms[vm]

    def update_vm(self, vm, change):
        self.unlocked(vm).comment = change.comment
        return self.vms[vm]

    def unlocked(self, vm, states=(DOWN,)):
        if self.vms[vm].status not in states:
            raise Refusal(409, f"Cannot change the VM while it is {self.vms[vm].status}.")
        return self.vms[vm]

    def add_vms(self, vm):
        if self.is_full:
            raise Refusal(409, "Cannot add VM. Quota has insufficient storage resources.")
        if any(other.name == vm.name for other in self.vms.values()):
            raise Refusal(409, "Cannot add VM. The given name is already in use.")
        if vm.template.name != "node":
            raise Refusal(404, f"Entity not found: Template: name={vm.template.name}")
        if not vm.memory_policy.guaranteed <= vm.memory <= vm.memory_policy.max:
            raise Refusal(400, "Cannot add VM. The memory lies outside its policy.")
        vm.id, vm.status, disk = new_id(), types.VmStatus.IMAGE_LOCKED, new_id()
        self.vms[vm.id], self.nics[vm.id] = vm, []
        self.attached[vm.id] = [types.DiskAttachment(id=disk, bootable=True)]
        self.disks.add(disk)
        self.add_vmnics(vm.id, types.Nic(name="nic1", vnic_profile=types.VnicProfile(id="the template's")))
        fails = self.fails
        self.start_job("Creating VM", lambda: (self.drop(vm.id) or FAILURE) if fails else setattr(vm, "status", DOWN))
        return vm

    def drop(self, vm):
        del self.vms[vm]
        self.disks -= {attachment.id for attachment in self.attached.pop(vm)}

    def remove_vm(self, vm):
        self.unlocked(vm).status = types.VmStatus.IMAGE_LOCKED
        self.start_job("Removing VM", lambda: self.drop(vm))

    def start_vm(self, vm, action):
        if not action.use_cloud_init or [nic.vnic_profile.id for nic in self.nics[vm]] != ["profile1"]:
            raise Violation("it would boot without its data, or on another network")
        found, text = self.unlocked(vm), PREAMBLE + action.vm.initialization.custom_script
        seen = yaml.safe_load(text)
        if seen["ssh_pwauth"] or "{{" in text or action.vm.initialization.host_name != found.name:
            raise Violation("cloud-init would allow passwords, see Jinja, or take another name")
        self.data[vm], found.status = text, types.VmStatus.POWERING_UP
        self.start_job("Launching VM", lambda: setattr(found, "status", UP) if found.status != DOWN else None)

    def stop_vm(self, vm, _):
        self.unlocked(vm, (UP, types.VmStatus.POWERING_UP)).status = DOWN
        self.start_job("Stopping VM", lambda: None)

    def list_vmnics(self, vm):
        return "nics", self.nics[vm]

    def add_vmnics(self, vm, nic):
        if any(other.name == nic.name for other in self.nics[vm]):
            raise Refusal(409, "Cannot add Interface. Network interface name is already in use.")
        number = next(self.numbers)
        nic.id, nic.mac = str(number), types.Mac(address=f"56:6f:00:00:{number // 250:02x}:{number % 250:02x}")
        self.nics[vm].append(nic)
        return nic

    def remove_vmnic(self, vm, nic):
        self.nics[vm] = [other for other in self.nics[vm] if other.id != nic]

    def list_vmreporteddevices(self, vm):
        def device(mac, *addresses):
            return types.ReportedDevice(mac=mac, ips=[types.Ip(address=address) for address in addresses])

        own = [device(nic.mac, f"10.9.{int(nic.id) // 250}.{int(nic.id) % 250 + 1}", "fe80::1") for nic in self.nics[vm]]
        return "reported_devices", [device(types.Mac(address="02:00:00:00:00:01"), "10.244.0.1"), *own]

    def list_diskattachments(self, vm):
        return "disk_attachments", self.attached[vm]

    def remove_diskattachment(self, vm, disk):
        self.attached[vm] = [other for other in self.attached[self.unlocked(vm).id] if other.id != disk]
        if self.query.get("detach_only") == "false":
            self.disks.remove(disk)

    def named(self, name):
        return next(vm for vm in self.vms.values() if vm.name == name)

    def control_setup(self, _):
        return {
            "secret": {"username": "admin@internal", "password": PASSWORD},
            "wrongSecret": {"username": "admin@internal", "password": "hunter2-wrong"},
            "otherSecret": {"username": "plain@internal", "password": PASSWORD},
            "variables": {"OVIRT_URL": self.front + API, "OVIRT_TEMPLATE": "node"},
        }

    def control_state(self, _):
        self.finish_jobs()
        vms = [
            {
                "name": vm.name,
                "id": vm.id,
                "running": vm.status == UP,
                "cpus": vm.cpu and vm.cpu.topology.sockets * vm.cpu.topology.cores * vm.cpu.topology.threads,
                "memoryMiB": vm.memory and vm.memory >> 20,
                "userData": self.data.get(vm.id),
            }
            for vm in self.vms.values()
        ]
        return {"vms": vms, "parts": sorted(self.disks - {"volume"}), "hasVolume": "volume" in self.disks}

    def control_destroy(self, name):
        self.drop(self.named(name).id)

    def control_stop(self, name):
        self.named(name).status = DOWN

    def control_plant(self, name):
        vm = types.Vm(id=new_id(), name=name, status=UP)
        self.vms[vm.id], self.attached[vm.id], self.nics[vm.id] = vm, [], []

    def control_attach(self, name):
        self.disks.add("volume")
        self.attached[self.named(name).id].append(types.DiskAttachment(id="volume", bootable=False))

    def control_expire(self, _):
        self.tokens.clear()

    def control_quota(self, name):
        self.is_full = name == "full"

    def control_creations(self, name):
        self.fails = name == "fail"


serve(Engine(sys.argv[1]))
