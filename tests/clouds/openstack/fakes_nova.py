"""nova-compute with its own fake driver, whose builds fail while a file says so."""

from pathlib import Path

from nova import exception
from nova.cmd.compute import main  # noqa: F401 - install.sh runs it from here.
from nova.virt.fake import FakeDriver
from stand import FAILURE

FAILS = Path("/run/builds-fail")
spawn = FakeDriver.spawn


def spawn_or_fail(self, context, instance, *args, **keywords):
    if FAILS.exists():
        raise exception.BuildAbortException(instance_uuid=instance.uuid, reason=FAILURE)
    spawn(self, context, instance, *args, **keywords)


FakeDriver.spawn = spawn_or_fail
