"""Every belief that blame holds before it sees the runs. docs/method.md gives the reasoning."""

from spark_updates.model.component import Category

# How runs vary, in log speed.
USUAL_NOISE = 0.015  # nightly LLM throughput varies by about 1%, and by 4% on the noisiest machines
USUAL_FIRST_TOKEN_NOISE = 0.04  # caches and queueing move it much more
NOISE_SPREAD = 0.9
SLOW_OUTLIERS = 0.03  # about one run in 40 is disturbed by something passing
FAST_OUTLIERS = 0.005
OUTLIER_SIZES = (0.05, 0.6)
JUMP_SIZES = (0.04, 1.2)

# Expected per history, whatever its length: nobody runs blame on a machine they think is fine.
DROPS = 0.7
RISES = 0.15
WANDERS = 0.7

# How likely a change is to slow GPU work, relative to the others: by how much of each token's path it replaces.
CHANGE_WEIGHT = {
    Category.DRIVER: 8.0,
    Category.ENGINE: 7.0,
    Category.KERNEL: 5.0,
    Category.KERNEL_MODULE: 3.0,
    Category.CUDA: 3.0,
    Category.FIRMWARE: 3.0,
    Category.LIBC: 2.5,
    Category.TUNING: 2.0,
    Category.CONTAINER: 1.0,
    Category.NETWORK: 0.3,
    Category.ROUTINE: 0.02,
}
NETWORK_WEIGHT_FOR_NETWORK_RUNS = 8.0
SETTINGS_WEIGHT = 12.0
CPU_CHOSEN_WEIGHT = 4.0  # llama.cpp also moves to the CPU by itself, when CUDA does not start
SAME_UPSTREAM = 0.4  # a packaging revision changes little code
NOT_A_NEW_VERSION = 0.2  # a reinstall, a removal, or a package that nothing used before

# Something that no log shows: a stuck power state, heat, another job.
UNRECORDED_PER_GAP = 0.15
UNRECORDED_PER_DAY = 0.05
UNRECORDED_PER_BOOT = 0.3

# With no boot record: how often the reboot is put off, and for how long. Until it, a new driver breaks new GPU work.
BOOT_PUT_OFF = 0.5
DAYS_TO_BOOT = 7.0
DAYS_TO_BOOT_FOR_DRIVER = 3.0
DRIVER_RELOADED_WITHOUT_BOOT = 0.1
# With no date on the runs, how far back a user is likely to be looking.
DAYS_REMEMBERED = 30.0

# What later runs say.
ROLLBACK_CURES = 0.9
UNCONFIRMED_ROLLBACK_FAILS = 0.3  # on a guilty change, because the old version was never loaded
NEXT_VERSION_CURES = 0.15
BOOT_CURES_STATE = 0.5  # a GB10 often needs its power removed, which no log tells from a reboot
UNPLUGGING_CURES_STATE = 0.95
STATE_PASSES_BY_ITSELF = 0.3
SPARES_ANOTHER_WORKLOAD = 0.3  # a host change that slows one series but leaves a like one alone

# Where the words change.
WORTH_MENTIONING = 0.3
POSSIBLE = 0.5
DROP_IS_REAL = 0.7
LIKELY = 0.7
SINGLE_RUN_SLOWDOWN = 0.15  # drift from day to day reaches this
PLAIN_TO_SEE = 0.2  # a difference that is worth a word without any test
DEEP_DIP = 0.33  # a stuck GPU loses this much or more; a lone outlier seldom does
