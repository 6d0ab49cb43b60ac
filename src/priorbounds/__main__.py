from priorbounds.command import run

run()
