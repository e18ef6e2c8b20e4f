"""A stand for Yandex Cloud. Requests and answers are the vendor's own messages; what happens between them is a model."""

import itertools
import json
import re
import sys
import time

import jwt
import yandex_schema
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.protobuf import json_format
from stand import FAILURE, Violation, serve
from yandex.cloud.compute.v1.instance_pb2 import Instance
from yandex.cloud.compute.v1.instance_service_pb2 import ListInstancesResponse
from yandex.cloud.iam.v1.iam_token_service_pb2 import CreateIamTokenResponse
from yandex.cloud.loadbalancer.v1.network_load_balancer_pb2 import NetworkLoadBalancer
from yandex.cloud.loadbalancer.v1.network_load_balancer_service_pb2 import ListNetworkLoadBalancersResponse
from yandex.cloud.loadbalancer.v1.target_group_pb2 import TargetGroup
from yandex.cloud.loadbalancer.v1.target_group_service_pb2 import ListTargetGroupsResponse
from yandex.cloud.operation.operation_pb2 import Operation

OPERATION_SECONDS = 0.3
HTTP_STATUS = {3: 400, 5: 404, 6: 409, 8: 429, 9: 400, 16: 401}
LISTS = {
    "Instance": (ListInstancesResponse, "instances"),
    "TargetGroup": (ListTargetGroupsResponse, "target_groups"),
    "NetworkLoadBalancer": (ListNetworkLoadBalancersResponse, "network_load_balancers"),
}


class Refusal(Exception):
    """A code of gRPC's, and a message."""


class Yandex:
    def __init__(self, front):
        self.front, self.key = front, rsa.generate_private_key(65537, 2048)
        self.numbers, self.tokens, self.operations, self.running = itertools.count(10), set(), {}, []
        self.resources, self.data, self.disks = {kind: {} for kind in LISTS}, {}, {}
        self.instances = self.resources["Instance"]
        self.is_full = self.fails = False

    def answer(self, method, path, query, headers, body):
        self.finish_operations()
        name, request = yandex_schema.read(method, path, query, body)
        kind, verb = name.split("Service.")
        try:
            if kind != "IamToken" and headers.get("Authorization", "").removeprefix("Bearer ") not in self.tokens:
                raise Refusal(16, "The token has expired")
            own = getattr(self, f"{verb}_{kind}".lower(), None)
            result = own(request) if own else {"Get": self.get, "List": self.list}[verb](kind, request)
            return 200, "application/json", json_format.MessageToJson(result)
        except Refusal as refusal:
            code, message = refusal.args
            return HTTP_STATUS[code], "application/json", json.dumps({"code": code, "message": message})

    def new_id(self):
        return f"id{next(self.numbers):018}"

    def operate(self, description, end):
        operation = Operation(id=self.new_id(), description=description)
        self.operations[operation.id] = operation
        self.running.append((time.monotonic() + OPERATION_SECONDS, operation, end))
        return operation

    def finish_operations(self):
        while self.running and self.running[0][0] < time.monotonic():
            _, operation, end = self.running.pop(0)
            operation.done = True
            try:
                end()
            except Refusal as refusal:
                operation.error.code, operation.error.message = refusal.args

    def create_iamtoken(self, request):
        try:
            audience = f"{self.front}/iam/iam/v1/tokens"
            claims = jwt.decode(request.jwt, self.key.public_key(), ["PS256"], audience=audience, issuer="account1")
        except jwt.InvalidTokenError as error:
            raise Refusal(16, "The JWT is not valid") from error
        if claims["exp"] - claims["iat"] > 3600:
            raise Violation("a JWT may last for an hour")
        if jwt.get_unverified_header(request.jwt)["kid"] != "key1":
            raise Refusal(16, "The key is not known")
        token = f"secret-token-{self.new_id()}"
        self.tokens.add(token)
        return CreateIamTokenResponse(iam_token=token)

    def get_operation(self, request):
        return self.operations[request.operation_id]

    def get(self, kind, request):
        wanted = getattr(request, request.DESCRIPTOR.fields_by_number[1].name)
        if wanted not in self.resources[kind]:
            raise Refusal(5, f"{kind} {wanted} not found")
        return self.resources[kind][wanted]

    def list(self, kind, request):
        """One to a page, as the cloud may give fewer than were asked for."""
        name = request.filter and re.fullmatch(r'name="([a-z][-a-z0-9]{1,61}[a-z0-9])"', request.filter)[1]
        found = [it for it in self.resources[kind].values() if it.id > request.page_token and name in ("", it.name)]
        response, field = LISTS[kind]
        return response(**{field: found[:1]}, next_page_token=found[0].id if found[1:] else "")

    def add(self, kind, resource, request):
        if any(other.name == request.name for other in self.resources[kind].values()):
            raise Refusal(6, f"{kind} with name {request.name} already exists")
        resource.id, resource.name, resource.folder_id = self.new_id(), request.name, request.folder_id
        resource.labels.update(request.labels)
        self.resources[kind][resource.id] = resource
        return resource

    def create_instance(self, request):
        if self.is_full:
            raise Refusal(8, "Quota limit compute.instanceCores.count exceeded")
        if len(request.metadata["user-data"].encode()) > 256 << 10:
            raise Refusal(3, "Metadata value is too large")
        instance = self.add("Instance", Instance(status=Instance.PROVISIONING, zone_id=request.zone_id), request)
        instance.resources.cores, instance.resources.memory = request.resources_spec.cores, request.resources_spec.memory
        instance.boot_disk.disk_id, instance.boot_disk.auto_delete = self.new_id(), request.boot_disk_spec.auto_delete
        self.disks[instance.boot_disk.disk_id] = request.boot_disk_spec.disk_spec.size
        self.data[instance.id], fails = request.metadata["user-data"], self.fails

        def end():
            if fails:
                self.remove(instance)
                raise Refusal(13, FAILURE)
            instance.status = Instance.RUNNING
            for spec in request.network_interface_specs:
                number = next(self.numbers)
                interface = instance.network_interfaces.add(subnet_id=spec.subnet_id)
                interface.primary_v4_address.address = f"10.9.{number // 250}.{number % 250 + 1}"

        return self.operate("Create instance", end)

    def remove(self, instance):
        del self.instances[instance.id]
        for disk in [instance.boot_disk, *instance.secondary_disks]:
            if disk.auto_delete:
                del self.disks[disk.disk_id]

    def delete_instance(self, request):
        instance = self.get("Instance", request)
        if instance.status in (Instance.PROVISIONING, Instance.DELETING):
            raise Refusal(9, "Instance is busy with another operation")
        instance.status = Instance.DELETING
        return self.operate("Delete instance", lambda: self.remove(instance))

    def create_targetgroup(self, request):
        self.add("TargetGroup", TargetGroup(targets=request.targets), request)
        return self.operate("Create TargetGroup", lambda: None)

    def update_targetgroup(self, request):
        if list(request.update_mask.paths) != ["targets"]:
            raise Violation("without a mask, the name and the labels would be cleared")
        group = self.get("TargetGroup", request)
        del group.targets[:]
        group.targets.extend(request.targets)
        return self.operate("Update TargetGroup", lambda: None)

    def delete_targetgroup(self, request):
        if self.resources["NetworkLoadBalancer"]:
            raise Refusal(9, "Target group is attached to a load balancer")
        del self.resources["TargetGroup"][self.get("TargetGroup", request).id]
        return self.operate("Delete TargetGroup", lambda: None)

    def create_networkloadbalancer(self, request):
        new = NetworkLoadBalancer(status="CREATING", attached_target_groups=request.attached_target_groups)
        balancer = self.add("NetworkLoadBalancer", new, request)
        for spec in request.listener_specs:
            # Nothing listens there, and nothing leaves the machine.
            address = getattr(spec, spec.WhichOneof("address")).address or "127.0.0.9"
            balancer.listeners.add(name=spec.name, port=spec.port, target_port=spec.target_port, address=address)
        return self.operate("Create NetworkLoadBalancer", lambda: setattr(balancer, "status", balancer.ACTIVE))

    def delete_networkloadbalancer(self, request):
        balancer = self.get("NetworkLoadBalancer", request)
        balancer.status = balancer.DELETING
        return self.operate("Delete NetworkLoadBalancer", lambda: self.resources["NetworkLoadBalancer"].pop(balancer.id))

    def named(self, name):
        return next(it for it in self.instances.values() if it.name == name)

    def control_setup(self, _):
        pem = self.key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        private = "PLEASE DO NOT REMOVE THIS LINE! Yandex.Cloud SA Key ID <key1>\n" + pem.decode()
        key = {"id": "key1", "service_account_id": "account1", "private_key": private}
        return {
            "secret": {"key.json": json.dumps(key)},
            "wrongSecret": {"key.json": json.dumps(key | {"id": "key2"})},
            "variables": {"YANDEX_FOLDER_ID": "folder1", "YANDEX_SUBNET_ID": "subnet1", "YANDEX_IMAGE_ID": "image1"},
            "cluster": {"apiURL": self.front + "/{service}"},
        }

    def control_state(self, _):
        self.finish_operations()
        vms = [
            {
                "name": it.name,
                "id": it.id,
                "running": it.status == it.RUNNING,
                "cpus": it.resources.cores,
                "memoryMiB": it.resources.memory >> 20,
                "userData": self.data.get(it.id),
            }
            for it in self.instances.values()
        ]
        groups = self.resources["TargetGroup"].values()
        return {
            "vms": vms,
            "parts": [f"disk {disk}" for disk in self.disks if disk != "volume"],
            "endpoint": [it.name for it in [*groups, *self.resources["NetworkLoadBalancer"].values()]],
            "targets": [target.address for group in groups for target in group.targets],
            "hasVolume": "volume" in self.disks,
        }

    def control_destroy(self, name):
        self.remove(self.named(name))

    def control_stop(self, name):
        self.named(name).status = Instance.STOPPED

    def control_plant(self, name):
        instance = Instance(id=self.new_id(), name=name, status=Instance.RUNNING)
        self.instances[instance.id] = instance

    def control_attach(self, name):
        self.disks["volume"] = 1
        self.named(name).secondary_disks.add(disk_id="volume")

    def control_readdress(self, address):
        for balancer in self.resources["NetworkLoadBalancer"].values():
            balancer.listeners[0].address = address

    def control_expire(self, _):
        self.tokens.clear()

    def control_quota(self, name):
        self.is_full = name == "full"

    def control_creations(self, name):
        self.fails = name == "fail"


serve(Yandex(sys.argv[1]))
