"""Brings each host to its stack: pyinfra inventory/lab.py deploy.py"""

from operations import conda, config, cuda, cudnn, driver, env, msvc, r, reboot, verify

driver.installed()
msvc.installed()
cuda.toolkit()
env.variables()
conda.installed()
cudnn.installed()
conda.envs()
r.installed()
config.files()
reboot.when_due()
verify.working()
