// The STM32F405's registers that this port uses, named as in ST's reference manual RM0090.
#ifndef HWRES_REGISTERS_H
#define HWRES_REGISTERS_H

#include <stdint.h>

#define REGISTER(address) (*(volatile uint32_t *)(address))
#define BIT(number) (UINT32_C(1) << (number))

#define RCC_CR REGISTER(0x40023800)
#define RCC_CR_PLLON BIT(24)
#define RCC_CR_PLLRDY BIT(25)
#define RCC_PLLCFGR REGISTER(0x40023804)
#define RCC_PLLCFGR_RESERVED UINT32_C(0xF0BC8000)
#define RCC_PLLCFGR_FROM_HSI(m, n, p, q) ((m) | (n) << 6 | ((p) / 2 - 1) << 16 | (q) << 24)
#define RCC_CFGR REGISTER(0x40023808)
#define RCC_CFGR_SW_PLL (UINT32_C(2) << 0)
#define RCC_CFGR_SWS_PLL (UINT32_C(2) << 2)
#define RCC_CFGR_PPRE1_BY_4 (UINT32_C(5) << 10)
#define RCC_CFGR_PPRE2_BY_2 (UINT32_C(4) << 13)
#define RCC_AHB1ENR REGISTER(0x40023830)
#define RCC_APB1ENR REGISTER(0x40023840)
#define RCC_APB2ENR REGISTER(0x40023844)
#define RCC_CSR REGISTER(0x40023874)
#define RCC_CSR_RMVF BIT(24)
#define RCC_CSR_IWDGRSTF BIT(29)

#define FLASH_ACR REGISTER(0x40023C00)
#define FLASH_ACR_ICEN BIT(9)
#define FLASH_ACR_DCEN BIT(10)

// The port that the build chose.
#define GPIO_BASE (0x40020000 + 0x400 * HWRES_GPIO)
#define GPIO_MODER REGISTER(GPIO_BASE + 0x00)
#define GPIO_PUPDR REGISTER(GPIO_BASE + 0x0C)
#define GPIO_AFR(pin) REGISTER(GPIO_BASE + 0x20 + (pin) / 8 * 4)
#define GPIO_ALTERNATE UINT32_C(2)
#define GPIO_PULL_UP UINT32_C(1)

// The USART that the build chose: its address, interrupt, bus (APB1 or APB2), enable bit and pin function.
#if HWRES_USART == 1
#define USART_BASE 0x40011000
#define USART_IRQ 37
#define USART_APB 2
#define USART_ENABLE BIT(4)
#elif HWRES_USART == 2
#define USART_BASE 0x40004400
#define USART_IRQ 38
#define USART_APB 1
#define USART_ENABLE BIT(17)
#elif HWRES_USART == 3
#define USART_BASE 0x40004800
#define USART_IRQ 39
#define USART_APB 1
#define USART_ENABLE BIT(18)
#elif HWRES_USART == 6
#define USART_BASE 0x40011400
#define USART_IRQ 71
#define USART_APB 2
#define USART_ENABLE BIT(5)
#endif
#define USART_RCC_ENR (*(USART_APB == 1 ? &RCC_APB1ENR : &RCC_APB2ENR))
#define USART_FUNCTION (HWRES_USART == 6 ? UINT32_C(8) : UINT32_C(7))

#define USART_SR REGISTER(USART_BASE + 0x00)
#define USART_SR_ORE BIT(3)
#define USART_SR_RXNE BIT(5)
#define USART_SR_TXE BIT(7)
#define USART_DR REGISTER(USART_BASE + 0x04)
#define USART_BRR REGISTER(USART_BASE + 0x08)
#define USART_CR1 REGISTER(USART_BASE + 0x0C)
#define USART_CR1_RE BIT(2)
#define USART_CR1_TE BIT(3)
#define USART_CR1_RXNEIE BIT(5)
#define USART_CR1_UE BIT(13)

#define DBGMCU_CR REGISTER(0xE0042004)
#define DBGMCU_CR_DBG_SLEEP BIT(0)

#define IWDG_KR REGISTER(0x40003000)
#define IWDG_KR_START 0xCCCC
#define IWDG_KR_UNLOCK 0x5555
#define IWDG_KR_RELOAD 0xAAAA
#define IWDG_PR REGISTER(0x40003004)
#define IWDG_PR_BY_8 1

// The Cortex-M4's own, named as in the ARMv7-M Architecture Reference Manual.
#define EXCEPTION_RESET 1
#define EXCEPTION_NMI 2
#define EXCEPTION_HARD_FAULT 3
#define EXCEPTION_SYSTICK 15
#define EXCEPTION_IRQ0 16
#define SYST_CSR REGISTER(0xE000E010)
#define SYST_CSR_ENABLE BIT(0)
#define SYST_CSR_TICKINT BIT(1)
#define SYST_CSR_CLKSOURCE BIT(2)
#define SYST_RVR REGISTER(0xE000E014)
#define SYST_CVR REGISTER(0xE000E018)
#define NVIC_ISER(irq) REGISTER(0xE000E100 + (irq) / 32 * 4)
#define AIRCR REGISTER(0xE000ED0C)
#define AIRCR_SYSRESETREQ UINT32_C(0x05FA0004)

#endif
