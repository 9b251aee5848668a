.PHONY: test-clouds

# Needs Debian 12 and a conda client. The first run installs OpenStack's packages, and so needs root.
test-clouds:
	bash test/clouds/run.sh
