// The firmware on an STM32F405: the USART and pins that the board's record names, at HWRES_BAUD, 8N1.
//
// It runs from the internal oscillator, so it needs no crystal. Requests arrive while earlier ones are
// being served, so the USART's interrupt puts each byte into a queue.
#include "hwres_node.h"
#include "registers.h"

#define HSI_HZ 16000000
#define PLL_HZ 160000000  // under the chip's 168 MHz even when the oscillator is 4.5% fast
#define BUS_HZ (USART_APB == 1 ? PLL_HZ / 4 : PLL_HZ / 2)

// The USART divides its bus clock by a whole number from 16 to 65535.
#define DIVISOR(hz) (((hz) + HWRES_BAUD / 2) / HWRES_BAUD)
#define BAUD_RATIO_PERCENT (DIVISOR(BUS_HZ) * HWRES_BAUD / (BUS_HZ / 100))
#if DIVISOR(BUS_HZ) < 16 || DIVISOR(BUS_HZ) > 65535 || BAUD_RATIO_PERCENT < 99 || BAUD_RATIO_PERCENT > 100
#error "The baud rate must be within 1% of 80 MHz (40 for USART2 and USART3) over a whole number from 16 to 65535."
#endif

// Nothing clears the variables at start-up, so the memories outlast a reset.
static hwres_node node;
static volatile uint8_t queue[HWRES_LINK_QUEUE];
static volatile uint32_t queue_in, queue_out;  // counts of bytes
static uint8_t escapes;                        // in a row

// Gives up, so that a PLL that does not lock, or an emulator that has none, leaves the chip at 16 MHz.
static bool becomes_set(volatile uint32_t *word, uint32_t bit) {
  for (uint32_t tries = 0; tries < 10000; tries++) {
    if (*word & bit) return true;
  }
  return false;
}

// Returns the USART's clock. The regulator comes out of reset in scale 1, which allows 168 MHz.
static uint32_t start_clock(void) {
  RCC_PLLCFGR = (RCC_PLLCFGR & RCC_PLLCFGR_RESERVED) | RCC_PLLCFGR_FROM_HSI(8u, 160u, 2u, 7u);
  RCC_CR |= RCC_CR_PLLON;
  if (!becomes_set(&RCC_CR, RCC_CR_PLLRDY)) return HSI_HZ;
  FLASH_ACR = FLASH_ACR_ICEN | FLASH_ACR_DCEN | 5;  // wait states for over 150 MHz, from 2.7 V up
  (void)FLASH_ACR;
  RCC_CFGR = RCC_CFGR_PPRE1_BY_4 | RCC_CFGR_PPRE2_BY_2;
  (void)RCC_CFGR;
  RCC_CFGR |= RCC_CFGR_SW_PLL;
  becomes_set(&RCC_CFGR, RCC_CFGR_SWS_PLL);
  return BUS_HZ;
}

static void give_pin_to_usart(unsigned pin) {
  GPIO_AFR(pin) |= USART_FUNCTION << 4 * (pin % 8);
  GPIO_PUPDR |= GPIO_PULL_UP << 2 * pin;
  GPIO_MODER |= GPIO_ALTERNATE << 2 * pin;
}

static void start_usart(uint32_t hz) {
  RCC_AHB1ENR |= BIT(HWRES_GPIO);
  USART_RCC_ENR |= USART_ENABLE;
  (void)USART_RCC_ENR;  // a peripheral ignores writes for two cycles after its clock starts
  give_pin_to_usart(HWRES_TX_PIN);
  give_pin_to_usart(HWRES_RX_PIN);
  USART_BRR = DIVISOR(hz);
  USART_CR1 = USART_CR1_UE | USART_CR1_TE | USART_CR1_RE | USART_CR1_RXNEIE;
  NVIC_ISER(USART_IRQ) = BIT(USART_IRQ % 32);
}

// It bites after 4096 * 8 cycles of a 32 kHz clock. SysTick ends a WFI in time to feed it.
static void start_watchdog(void) {
  IWDG_KR = IWDG_KR_START;
  IWDG_KR = IWDG_KR_UNLOCK;
  IWDG_PR = IWDG_PR_BY_8;
  SYST_RVR = HSI_HZ / 4;
  SYST_CVR = 0;
  SYST_CSR = SYST_CSR_ENABLE | SYST_CSR_TICKINT | SYST_CSR_CLKSOURCE;
}

// Where a processor fault ends up, to wait for the watchdog.
static void halt(void) {
  for (;;) __asm__ volatile("");
}

static void on_systick(void) {}

// Reading the status and then the data also clears an overrun.
static void on_usart(void) {
  if (!(USART_SR & (USART_SR_RXNE | USART_SR_ORE))) return;
  const uint8_t byte = (uint8_t)USART_DR;
  if (hwres_reset_requested(&escapes, byte)) {
    __asm__ volatile("dsb" ::: "memory");
    AIRCR = AIRCR_SYSRESETREQ;
    halt();
  }
  if (queue_in - queue_out >= HWRES_LINK_QUEUE) return;
  queue[queue_in % HWRES_LINK_QUEUE] = byte;
  queue_in++;
}

void hwres_port_send(uint8_t byte) {
  while (!(USART_SR & USART_SR_TXE)) continue;
  USART_DR = byte;
  IWDG_KR = IWDG_KR_RELOAD;
}

// Interrupts are masked from the test to the WFI, so a byte that arrives in between still ends it.
static uint8_t receive(void) {
  while (queue_in == queue_out) {
    IWDG_KR = IWDG_KR_RELOAD;
    __asm__ volatile("cpsid i" ::: "memory");
    if (queue_in == queue_out) __asm__ volatile("dsb\n\twfi" ::: "memory");
    __asm__ volatile("cpsie i\n\tisb" ::: "memory");
  }
  const uint8_t byte = queue[queue_out % HWRES_LINK_QUEUE];
  queue_out++;
  return byte;
}

void hwres_start(void);
void hwres_start(void) {
  DBGMCU_CR |= DBGMCU_CR_DBG_SLEEP;  // or a sleeping chip may refuse the ST-Link, and so a second flash
  start_watchdog();
  queue_in = queue_out = escapes = 0;
  hwres_node_reset(&node, false);
  if (RCC_CSR & RCC_CSR_IWDGRSTF) hwres_node_reset(&node, true);
  RCC_CSR |= RCC_CSR_RMVF;
  start_usart(start_clock());
  for (;;) hwres_node_receive(&node, receive());
}

// Every other fault escalates to HardFault. The linker puts the stack's top in front, as entry 0.
#define VECTOR(exception) [(exception) - 1]
__attribute__((section(".vectors"), used)) static void (*const vectors[])(void) = {
    VECTOR(EXCEPTION_RESET) = hwres_start,
    VECTOR(EXCEPTION_NMI) = halt,
    VECTOR(EXCEPTION_HARD_FAULT) = halt,
    VECTOR(EXCEPTION_SYSTICK) = on_systick,
    VECTOR(EXCEPTION_IRQ0 + USART_IRQ) = on_usart,
};
