/* commands.h: the subcommands of `podprof`. argv[0] is the subcommand's name; each returns an exit status. */
#pragma once

int command_audit(int argc, char **argv);
int command_capture(int argc, char **argv);
int command_check(int argc, char **argv);
int command_diff(int argc, char **argv);
int command_doctor(int argc, char **argv);
int command_export(int argc, char **argv);
int command_inject(int argc, char **argv);
int command_pause(int argc, char **argv);
int command_resume(int argc, char **argv);
int command_run(int argc, char **argv);
int command_symbols(int argc, char **argv);
int command_ui(int argc, char **argv);
int command_verdict(int argc, char **argv);
