# Some systems set this for every user. No test may ask those servers for debug files.
unset(ENV{DEBUGINFOD_URLS})
