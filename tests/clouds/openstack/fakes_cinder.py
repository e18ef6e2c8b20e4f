"""Cinder's own fake storage, which here has room for anything and copies no image."""

from cinder.tests.fake_driver import FakeLoggingVolumeDriver


class Storage(FakeLoggingVolumeDriver):
    def clone_image(self, *_):
        return None, True

    def get_volume_stats(self, refresh=False):
        names = dict.fromkeys(["volume_backend_name", "vendor_name", "driver_version", "storage_protocol"], "lab")
        return names | {"total_capacity_gb": 10**5, "free_capacity_gb": 10**5, "reserved_percentage": 0}
