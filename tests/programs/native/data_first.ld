SECTIONS { .early : { *(.rodata*) LONG(0) } } INSERT AFTER .note.gnu.build-id;
