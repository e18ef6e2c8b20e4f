"""A switch that takes every port, and needs no agent."""

from neutron_lib.plugins.ml2 import api


class Switch(api.MechanismDriver):
    def initialize(self):
        pass

    def bind_port(self, context):
        context.set_binding(context.segments_to_bind[0][api.ID], "bridge", {}, status="ACTIVE")
