// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What differs between the kernels of Debian 11, 12 and 13: Linux 5.10, 6.1 and 6.12. */
#ifndef SOFTIB_KERNELS_H
#define SOFTIB_KERNELS_H

#include <linux/version.h>

#define LINUX_BEFORE(major, minor) (LINUX_VERSION_CODE < KERNEL_VERSION(major, minor, 0))

#if LINUX_BEFORE(6, 12)
#include <asm/unaligned.h>
#define cq_request ib_udata
#define udata_of(request) (request)
#else
#include <linux/unaligned.h>
#define cq_request uverbs_attr_bundle
#define udata_of(request) ((request) ? &(request)->driver_udata : NULL)
#endif

#if LINUX_BEFORE(6, 3)
#define vm_flags_clear(area, flags) ((area)->vm_flags &= ~(flags))
#endif

#if LINUX_BEFORE(6, 1)
typedef u8 port_number;
#define pages_of(umem) (&(umem)->sg_head)
#define allow_local_dma(attr) ((attr)->device_cap_flags |= IB_DEVICE_LOCAL_DMA_LKEY)
#else
typedef u32 port_number;
#define pages_of(umem) (&(umem)->sgt_append.sgt)
#define allow_local_dma(attr) ((attr)->kernel_cap_flags |= IBK_LOCAL_DMA_LKEY)
#endif

#endif
