/* The helpers of the provider interface that only compute: component masks, rates and MTUs. */
#include <infiniband/acm_prov.h>
#include <util/base.h>

/* Bit numbers in a PathRecord's component mask. */
enum component {
	SERVICE_ID_HIGH,
	SERVICE_ID_LOW,
	DGID,
	SGID,
	DLID,
	SLID,
	FLOW_LABEL = 8,
	HOP_LIMIT,
	TRAFFIC_CLASS,
	REVERSIBLE,
	PATH_COUNT,
	PKEY,
	QOS_CLASS,
	SERVICE_LEVEL,
	MTU_SELECTOR,
	MTU,
	RATE_SELECTOR,
	RATE,
	LIFETIME_SELECTOR,
	LIFETIME,
	COMPONENT_COUNT
};

int ib_any_gid(union ibv_gid *gid)
{
	return is_zero(gid, sizeof(*gid));
}

__be64 acm_path_comp_mask(struct ibv_path_record *path)
{
	const uint32_t flow_and_hops = be32toh(path->flowlabel_hoplimit);
	const uint16_t class_and_level = be16toh(path->qosclass_sl);
	const bool is_set[COMPONENT_COUNT] = {
		[SERVICE_ID_HIGH] = path->service_id,
		[SERVICE_ID_LOW] = path->service_id,
		[DGID] = !ib_any_gid(&path->dgid),
		[SGID] = !ib_any_gid(&path->sgid),
		[DLID] = path->dlid,
		[SLID] = path->slid,
		[FLOW_LABEL] = flow_and_hops >> 8 & 0xfffff,
		[HOP_LIMIT] = flow_and_hops & 0xff,
		[TRAFFIC_CLASS] = path->tclass,
		[REVERSIBLE] = path->reversible_numpath & IBV_PATH_RECORD_REVERSIBLE,
		[PATH_COUNT] = path->reversible_numpath & ~IBV_PATH_RECORD_REVERSIBLE,
		[PKEY] = path->pkey,
		[QOS_CLASS] = class_and_level >> 4,
		[SERVICE_LEVEL] = class_and_level & 0xf,
		[MTU_SELECTOR] = path->mtu >> UMAD_SA_SELECTOR_SHIFT,
		[MTU] = umad_sa_get_rate_mtu_or_life(path->mtu),
		[RATE_SELECTOR] = path->rate >> UMAD_SA_SELECTOR_SHIFT,
		[RATE] = umad_sa_get_rate_mtu_or_life(path->rate),
		[LIFETIME_SELECTOR] = path->packetlifetime >> UMAD_SA_SELECTOR_SHIFT,
		[LIFETIME] = umad_sa_get_rate_mtu_or_life(path->packetlifetime),
	};
	uint64_t mask = 0;

	for (unsigned bit = 0; bit < COMPONENT_COUNT; bit++)
		mask |= (uint64_t)is_set[bit] << bit;
	return htobe64(mask);
}

/* Indexed by rate code, since older verbs headers have no names for the newest. 2 is 2.5. */
static enum ibv_rate rate_from_gbps(int gbps, enum ibv_rate unknown)
{
	static const int rates[] = {0,	 0,   2,  10,  30,  5,	 20, 40, 60,  80,  120, 14,  56,
				    112, 168, 25, 100, 200, 300, 28, 50, 400, 600, 800, 1200};

	for (unsigned code = IBV_RATE_2_5_GBPS; code < ARRAY_SIZE(rates); code++)
		if (rates[code] == gbps)
			return (enum ibv_rate)code;
	return unknown;
}

/* Both arguments have one bit set, which selects from a table. */
enum ibv_rate acm_get_rate(uint8_t width, uint8_t speed)
{
	static const int lanes[] = {1, 4, 8, 12, 2};
	/* SDR, DDR, QDR, FDR10, FDR, EDR, HDR and NDR. */
	static const int lane_mbps[] = {2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000};

	for (unsigned w = 0; w < ARRAY_SIZE(lanes); w++)
		for (unsigned s = 0; s < ARRAY_SIZE(lane_mbps); s++)
			if (width == 1U << w && speed == 1U << s)
				return rate_from_gbps(lanes[w] * lane_mbps[s] / 1000, IBV_RATE_MAX);
	return IBV_RATE_MAX;
}

enum ibv_rate acm_convert_rate(int rate)
{
	return rate_from_gbps(rate, IBV_RATE_10_GBPS);
}

enum ibv_mtu acm_convert_mtu(int mtu)
{
	for (unsigned code = IBV_MTU_256; code <= IBV_MTU_4096; code++)
		if (mtu == 128 << code)
			return (enum ibv_mtu)code;
	return IBV_MTU_2048;
}
