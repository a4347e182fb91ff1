// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Protection domains, memory regions, and copies to and from them. */
#include "softib.h"

static DEFINE_XARRAY_ALLOC1(regions); /* user MRs by L_Key */

static bool copy_segment(struct soft_qp *qp, u32 lkey, u64 addr, void *data, u32 length,
			 enum direction dir)
{
	struct sg_table *pages;
	struct soft_mr *mr;
	u64 offset;

	if (!qp->user) {
		void *memory = (void *)(uintptr_t)addr;

		if (dir == TO_MEMORY)
			memcpy(memory, data, length);
		else
			memcpy(data, memory, length);
		return true;
	}

	mr = xa_load(&regions, lkey);
	if (!mr || mr->ib.pd != qp->ib.pd || (dir == TO_MEMORY && !mr->writable))
		return false;
	offset = addr - mr->ib.iova;
	if (offset > mr->umem->length || length > mr->umem->length - offset)
		return false;
	pages = pages_of(mr->umem);
	return sg_copy_buffer(pages->sgl, pages->orig_nents, data, length,
			      ib_umem_offset(mr->umem) + offset, dir == FROM_MEMORY) == length;
}

/* Moves length bytes between data and a scatter list, skip bytes into the list. */
enum ib_wc_status copy_list(struct soft_qp *qp, const struct ib_sge *sge, int num_sge, u32 skip,
			    void *data, u32 length, enum direction dir)
{
	for (; length && num_sge; sge++, num_sge--) {
		u32 n;

		if (skip >= sge->length) {
			skip -= sge->length;
			continue;
		}
		n = min(length, sge->length - skip);
		if (!copy_segment(qp, sge->lkey, sge->addr + skip, data, n, dir))
			return IB_WC_LOC_PROT_ERR;
		data += n;
		length -= n;
		skip = 0;
	}
	return length ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
}

static int soft_alloc_or_free_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

/* Must exist for kernel clients to bind; they use KERNEL_LKEY instead. */
static struct ib_mr *soft_get_dma_mr(struct ib_pd *pd, int access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *soft_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				      struct ib_udata *udata)
{
	struct soft_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->ib.iova = iova;
	mr->writable = access & IB_ACCESS_LOCAL_WRITE;
	mr->umem = ib_umem_get(pd->device, start, length, access);
	err = PTR_ERR_OR_ZERO(mr->umem);
	if (err)
		goto free;
	err = xa_alloc(&regions, &mr->ib.lkey, mr, xa_limit_31b, GFP_KERNEL);
	if (err)
		goto unpin;
	mr->ib.rkey = mr->ib.lkey;
	spin_lock_irq(&subnet_lock);
	to_hca(pd->device)->user_mrs++;
	spin_unlock_irq(&subnet_lock);
	return &mr->ib;

unpin:
	ib_umem_release(mr->umem);
free:
	kfree(mr);
	return ERR_PTR(err);
}

static int soft_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	xa_erase(&regions, ibmr->lkey);
	/* Wait out a copy that looked the key up just before. */
	spin_lock_irq(&subnet_lock);
	to_hca(ibmr->device)->user_mrs--;
	spin_unlock_irq(&subnet_lock);
	ib_umem_release(to_mr(ibmr)->umem);
	kfree(to_mr(ibmr));
	return 0;
}

const struct ib_device_ops memory_ops = {
	.alloc_pd = soft_alloc_or_free_pd,
	.dealloc_pd = soft_alloc_or_free_pd,
	.get_dma_mr = soft_get_dma_mr,
	.reg_user_mr = soft_reg_user_mr,
	.dereg_mr = soft_dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, soft_pd, ib),
};
