/* commands.h: the subcommands of `podprof`. argv[0] is the subcommand's name; each returns an exit status. */
#pragma once

#define COMMAND __attribute__((weak))

COMMAND int command_audit(int argc, char **argv);
COMMAND int command_check(int argc, char **argv);
COMMAND int command_diff(int argc, char **argv);
COMMAND int command_doctor(int argc, char **argv);
COMMAND int command_export(int argc, char **argv);
COMMAND int command_inject(int argc, char **argv);
COMMAND int command_pause(int argc, char **argv);
COMMAND int command_resume(int argc, char **argv);
COMMAND int command_run(int argc, char **argv);
COMMAND int command_ui(int argc, char **argv);
