"""Every belief about how runs vary. Sizes are in log speed. docs/method.md gives the reasoning."""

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
MOST_PER_GAP = 0.45

# Shares of speed lost.
SINGLE_RUN_SLOWDOWN = 0.15  # drift from day to day reaches this
PLAIN_TO_SEE = 0.2  # a difference that is worth a word without any test
DEEP_DIP = 0.33  # a stuck GPU loses this much or more; a lone outlier seldom does
SAME_SPEED = 0.07  # a phase that moved less did not move

# Probabilities.
WORTH_MENTIONING = 0.3
MORE_LIKELY_THAN_NOT = 0.5
