// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Protection domains, memory regions, and copies to and from them. */
#include "softib.h"

/* The low bits of a key are its owner's to change. The others find the region. */
#define KEY_SHIFT 8
/* To libmlx5 the key 0x100 means the end of a list. */
#define REGION_NUMBERS XA_LIMIT(2, U32_MAX >> KEY_SHIFT)

static DEFINE_XARRAY_ALLOC1(regions);

static struct soft_mr *find_region(struct soft_qp *qp, u32 key)
{
	struct soft_mr *mr = xa_load(&regions, key >> KEY_SHIFT);

	return mr && mr->ib.pd == qp->ib.pd ? mr : NULL;
}

bool region_allows(struct soft_qp *qp, u32 key, int access)
{
	const struct soft_mr *mr = find_region(qp, key);

	return mr && (mr->access & access);
}

/* Only a kernel client's regions are registered and invalidated by work requests. */
void set_region_access(struct soft_qp *qp, u32 key, int access)
{
	struct soft_mr *mr = find_region(qp, key);

	if (mr && !mr->umem)
		mr->access = access;
}

static void copy_kernel_memory(u64 addr, void *data, u32 length, enum direction dir)
{
	void *memory = (void *)(uintptr_t)addr;

	if (dir == TO_MEMORY)
		memcpy(memory, data, length);
	else
		memcpy(data, memory, length);
}

static void copy_pages(struct soft_mr *mr, u64 offset, void *data, u32 length, enum direction dir)
{
	const u32 page_size = mr->ib.page_size;

	for (offset += mr->ib.iova % page_size; length;) {
		const u32 n = min_t(u32, length, page_size - offset % page_size);

		copy_kernel_memory(mr->pages[offset / page_size] + offset % page_size, data, n,
				   dir);
		offset += n;
		data += n;
		length -= n;
	}
}

static bool copy_segment(struct soft_qp *qp, u32 key, u64 addr, void *data, u32 length,
			 enum direction dir)
{
	struct sg_table *pages;
	struct soft_mr *mr;
	u64 offset;

	if (!qp->user && key == KERNEL_LKEY) {
		copy_kernel_memory(addr, data, length, dir);
		return true;
	}

	mr = find_region(qp, key);
	if (!mr || (dir == TO_MEMORY && !ib_access_writable(mr->access)))
		return false;
	offset = addr - mr->ib.iova;
	if (offset > mr->ib.length || length > mr->ib.length - offset)
		return false;
	if (!mr->umem) {
		copy_pages(mr, offset, data, length, dir);
		return true;
	}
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

static int assign_key(struct soft_mr *mr)
{
	u32 number;
	const int err = xa_alloc(&regions, &number, mr, REGION_NUMBERS, GFP_KERNEL);

	if (!err)
		mr->ib.lkey = mr->ib.rkey = number << KEY_SHIFT;
	return err;
}

static struct ib_mr *soft_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				      struct ib_udata *udata)
{
	struct soft_mr *mr = kzalloc(sizeof(*mr), GFP_KERNEL);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->ib.iova = iova;
	mr->ib.length = length;
	mr->access = access;
	mr->umem = ib_umem_get(pd->device, start, length, access);
	err = PTR_ERR_OR_ZERO(mr->umem);
	if (err)
		goto free;
	err = assign_key(mr);
	if (err)
		goto unpin;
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
	xa_erase(&regions, ibmr->lkey >> KEY_SHIFT);
	/* Wait out a copy that looked the key up just before. */
	spin_lock_irq(&subnet_lock);
	if (to_mr(ibmr)->umem)
		to_hca(ibmr->device)->user_mrs--;
	spin_unlock_irq(&subnet_lock);
	ib_umem_release(to_mr(ibmr)->umem);
	kfree(to_mr(ibmr));
	return 0;
}

static struct ib_mr *soft_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 page_limit)
{
	struct soft_mr *mr;

	if (type != IB_MR_TYPE_MEM_REG || page_limit > MAX_REGION_PAGES)
		return ERR_PTR(-EINVAL);
	mr = kzalloc(struct_size(mr, pages, page_limit), GFP_KERNEL);
	if (!mr || assign_key(mr)) {
		kfree(mr);
		return ERR_PTR(-ENOMEM);
	}
	mr->page_limit = page_limit;
	return &mr->ib;
}

static int add_page(struct ib_mr *ibmr, u64 address)
{
	struct soft_mr *mr = to_mr(ibmr);

	if (mr->page_count == mr->page_limit)
		return -ENOMEM;
	mr->pages[mr->page_count++] = address;
	return 0;
}

static int soft_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int count, unsigned int *offset)
{
	to_mr(mr)->page_count = 0;
	return ib_sg_to_pages(mr, sg, count, offset, add_page);
}

const struct ib_device_ops memory_ops = {
	.alloc_pd = soft_alloc_or_free_pd,
	.dealloc_pd = soft_alloc_or_free_pd,
	.get_dma_mr = soft_get_dma_mr,
	.reg_user_mr = soft_reg_user_mr,
	.alloc_mr = soft_alloc_mr,
	.map_mr_sg = soft_map_mr_sg,
	.dereg_mr = soft_dereg_mr,
	INIT_RDMA_OBJ_SIZE(ib_pd, soft_pd, ib),
};
