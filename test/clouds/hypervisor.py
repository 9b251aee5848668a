"""Runs nova-compute for test/openstack.sh, with a fake hypervisor that treats power as libvirt's driver does."""

import json
import os
import sys
import time

# This comes first, because it patches the standard library for eventlet.
from nova.cmd.compute import main

from nova.virt import fake


class Hypervisor(fake.FakeDriver):
    """Its guests outlive the compute service. One with the metadata key "hung" ignores a request to shut down."""

    def init_host(self, host):
        super().init_host(host)
        self.path = os.path.join(fake.CONF.state_path, host + ".json")
        if os.path.exists(self.path):
            with open(self.path) as file:
                self.instances = {uuid: fake.FakeInstance(**guest) for uuid, guest in json.load(file).items()}

    def save(self):
        with open(self.path + ".new", "w") as file:
            json.dump(self.instances, file, default=vars)
        os.replace(self.path + ".new", self.path)

    def spawn(self, *args, **kwargs):
        super().spawn(*args, **kwargs)
        self.save()

    def destroy(self, *args, **kwargs):
        super().destroy(*args, **kwargs)
        self.save()

    def power_on(self, *args, **kwargs):
        super().power_on(*args, **kwargs)
        self.save()

    def power_off(self, instance, timeout=0, retry_interval=0):
        # libvirt's driver reports success for a guest that it does not have.
        if instance.uuid not in self.instances:
            return
        if "hung" in instance.metadata:
            time.sleep(timeout)
        super().power_off(instance)
        self.save()


# Nova loads drivers only from its own package.
fake.Hypervisor = Hypervisor
sys.exit(main())
