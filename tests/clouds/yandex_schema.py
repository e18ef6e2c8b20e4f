"""Reads a REST request by the descriptors in Yandex Cloud's own SDK: its route, its fields and their constraints."""

import json
import re

from google.api import annotations_pb2
from google.protobuf import json_format, message_factory
from stand import Violation
from yandex.cloud import validation_pb2 as rules
from yandex.cloud.compute.v1 import instance_service_pb2
from yandex.cloud.iam.v1 import iam_token_service_pb2
from yandex.cloud.loadbalancer.v1 import network_load_balancer_service_pb2, target_group_service_pb2
from yandex.cloud.operation import operation_service_pb2

SERVICES = {
    "iam": [iam_token_service_pb2],
    "compute": [instance_service_pb2],
    "load-balancer": [network_load_balancer_service_pb2, target_group_service_pb2],
    "operation": [operation_service_pb2],
}


def read(method, path, query, body):
    """The service's name stands first in the path, in the place of its host. Returns `Service.Method` and its request."""
    _, host, path = path.split("/", 2)
    for module in SERVICES[host]:
        for service in module.DESCRIPTOR.services_by_name.values():
            for call in service.methods:
                rule = call.GetOptions().Extensions[annotations_pb2.http]
                route = re.sub(r"\{(\w+)\}", r"(?P<\1>[^/:]+)", getattr(rule, method.lower()))
                if found := re.fullmatch(route, "/" + path):
                    if bool(body) != bool(rule.body):
                        raise Violation(f"{call.name} takes {'a' if rule.body else 'no'} body")
                    request = message_factory.GetMessageClass(call.input_type)()
                    json_format.ParseDict(json.loads(body or "{}") | query | found.groupdict(), request)
                    check(request)
                    return f"{service.name}.{call.name}", request
    raise Violation("no method has this route")


def allows(rule, number):
    """A rule is a list such as `2,4`, `1-5`, `>0` or `<=50`."""
    for part in rule.replace(" ", "").split(","):
        if bound := re.fullmatch(r"([<>]=?)(\d+)", part):
            limit = int(bound[2])
            fits = {"<": number < limit, "<=": number <= limit, ">": number > limit, ">=": number >= limit}[bound[1]]
        else:
            low, _, high = part.partition("-")
            fits = int(low) <= number <= int(high or low)
        if fits:
            return True
    return False


def check(message):
    present = {field.name: value for field, value in message.ListFields()}
    for group in message.DESCRIPTOR.oneofs:
        if group.GetOptions().Extensions[rules.exactly_one] and not message.WhichOneof(group.name):
            raise Violation(f"{group.full_name} needs one of its fields")
    for field in message.DESCRIPTOR.fields:
        options = field.GetOptions().Extensions
        if field.name not in present:
            if options[rules.required] or (options[rules.size] and not allows(options[rules.size], 0)):
                raise Violation(f"{field.full_name} is required")
            continue
        value = present[field.name]
        is_map = field.message_type and field.message_type.GetOptions().map_entry
        values = list(value.values()) if is_map else list(value) if field.label == field.LABEL_REPEATED else [value]
        if options[rules.size] and not allows(options[rules.size], len(values)):
            raise Violation(f"{field.full_name} has {len(values)} entries")
        for key in value if is_map else []:
            check_text(field, key, options[rules.map_key].pattern, options[rules.map_key].length)
        for item in values:
            if isinstance(item, str):
                check_text(field, item, options[rules.pattern], options[rules.length])
            elif hasattr(item, "DESCRIPTOR"):
                check(item)
            elif options[rules.value] and not allows(options[rules.value], item):
                raise Violation(f"{field.full_name} is {item}, not {options[rules.value]}")


def check_text(field, text, pattern, length):
    if (pattern and not re.fullmatch(pattern, text)) or (length and not allows(length, len(text))):
        raise Violation(f"{field.full_name} cannot be {text!r}")
