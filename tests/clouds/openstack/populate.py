"""Fills the new cloud: `catalogue` before the services start, and `project` after."""

import subprocess
import sys

from admin import CINDER, GLANCE, KEYSTONE, NEUTRON, NOVA, PASSWORD, Account, until

admin = Account()


def catalogue(front):
    until(admin.session.get_token)
    services = {
        "compute": NOVA,
        "image": "9292",
        "network": "9696",
        "placement": "8778",
        "volumev3": f"{CINDER}/%(project_id)s",
    }
    for kind, place in services.items():
        service = admin.create(KEYSTONE, "service", type=kind, name=kind)
        for interface, url in [("internal", f"http://127.0.0.1:{place}"), ("public", f"{front}/{place}")]:
            admin.create(KEYSTONE, "endpoint", service_id=service["id"], interface=interface, url=url, region_id="lab")


def project(_):
    """Its user is a plain member."""
    team = admin.create(KEYSTONE, "project", name="team", domain_id="default")["id"]
    user = admin.create(KEYSTONE, "user", name="member", password=PASSWORD, domain_id="default")["id"]
    role = admin.list(KEYSTONE, "roles?name=member")[0]["id"]
    admin.call("PUT", KEYSTONE, f"projects/{team}/users/{user}/roles/{role}")
    member = Account("member", PASSWORD, "team")

    until(lambda: admin.call("GET", GLANCE, "images"))
    image = {"name": "node", "disk_format": "raw", "container_format": "bare", "visibility": "public"}
    image = admin.call("POST", GLANCE, "images", image)["id"]
    admin.call("PUT", GLANCE, f"images/{image}/file", data=b"x" * 512, headers={"Content-Type": "application/octet-stream"})

    until(lambda: admin.call("GET", NEUTRON, "networks"))
    # The floating IPs are the endpoints, where nothing listens.
    public = admin.create(NEUTRON, "network", name="public", **{"router:external": True})["id"]
    admin.create(NEUTRON, "subnet", network_id=public, cidr="192.0.2.0/24", ip_version=4, enable_dhcp=False)
    admin.create(NEUTRON, "floatingip", floating_network_id=public, floating_ip_address="192.0.2.9", project_id=team)
    network = member.create(NEUTRON, "network", name="nodes")["id"]
    subnet = member.create(NEUTRON, "subnet", network_id=network, cidr="10.9.0.0/16", ip_version=4)["id"]
    router = member.create(NEUTRON, "router", external_gateway_info={"network_id": public})["id"]
    member.call("PUT", NEUTRON, f"routers/{router}/add_router_interface", {"subnet_id": subnet})
    member.create(NEUTRON, "security_group", name="kubernetes")

    until(lambda: admin.call("GET", NOVA, "flavors"))
    for number, name in enumerate(["a", "b", "c", "medium"], 1):
        admin.create(NOVA, "flavor", id=str(number), name=name, vcpus=2, ram=1024 * number, disk=40)
    until(lambda: admin.call("GET", "8778", "resource_providers")["resource_providers"])
    subprocess.run(["nova-manage", "cell_v2", "discover_hosts"], check=True)
    until(lambda: admin.call("GET", CINDER, f"{admin.session.get_project_id()}/scheduler-stats/get_pools")["pools"])


{"catalogue": catalogue, "project": project}[sys.argv[1]](sys.argv[2])
