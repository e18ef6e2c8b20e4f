"""nova-compute with its own fake driver, whose next build fails when a file says so."""

from pathlib import Path

from nova import exception
from nova.cmd.compute import main  # noqa: F401 - install.sh runs it from here.
from nova.virt.fake import FakeDriver
from stand import FAILURE

FAILS = Path("/run/fail-next-build")
spawn = FakeDriver.spawn


def spawn_or_fail(self, context, instance, *args, **keywords):
    if FAILS.exists():
        FAILS.unlink()
        raise exception.BuildAbortException(instance_uuid=instance.uuid, reason=FAILURE)
    spawn(self, context, instance, *args, **keywords)


FakeDriver.spawn = spawn_or_fail
