/* Lays the firmware out in an STM32F405. The stack is below the variables, so an overflow faults. */
MEMORY {
  flash (rx) : ORIGIN = 0x08000000, LENGTH = 512K
  ram (rw) : ORIGIN = 0x20000000, LENGTH = 128K
}
ENTRY(hwres_start)

SECTIONS {
  .text : {
    LONG(stack_top)
    KEEP(*(.vectors))
    *(.text*)
    *(.rodata*)
  } > flash
  .bss (NOLOAD) : {
    . += 2K;
    stack_top = .;
    *(.bss*)
  } > ram
  .data : { *(.data*) } > ram
  /DISCARD/ : { *(.ARM.exidx*) }
}
ASSERT(SIZEOF(.data) == 0, "the start-up code initialises no variables")
