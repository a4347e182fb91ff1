/* Expected values are those of the InfiniBand specification's tables. */
#include <criterion/criterion.h>

#include <infiniband/acm_prov.h>

#define MASK_OF(...) be64toh(acm_path_comp_mask(&(struct ibv_path_record){__VA_ARGS__}))

Test(path_record, each_field_selects_its_own_component)
{
	cr_assert_eq(MASK_OF(0), 0);
	cr_assert_eq(MASK_OF(.service_id = htobe64(1ULL << 40)), 0x3);
	cr_assert_eq(MASK_OF(.dgid.raw[15] = 1), 0x4);
	cr_assert_eq(MASK_OF(.sgid.raw[0] = 0xfe), 0x8);
	cr_assert_eq(MASK_OF(.dlid = htobe16(0x100)), 0x10);
	cr_assert_eq(MASK_OF(.slid = htobe16(1)), 0x20);
	cr_assert_eq(MASK_OF(.flowlabel_hoplimit = htobe32(0x100)), 0x100);
	cr_assert_eq(MASK_OF(.flowlabel_hoplimit = htobe32(0xff)), 0x200);
	cr_assert_eq(MASK_OF(.tclass = 1), 0x400);
	cr_assert_eq(MASK_OF(.reversible_numpath = 0x80), 0x800);
	cr_assert_eq(MASK_OF(.reversible_numpath = 0x7f), 0x1000);
	cr_assert_eq(MASK_OF(.pkey = htobe16(0x8001)), 0x2000);
	cr_assert_eq(MASK_OF(.qosclass_sl = htobe16(0xfff0)), 0x4000);
	cr_assert_eq(MASK_OF(.qosclass_sl = htobe16(0xf)), 0x8000);
	cr_assert_eq(MASK_OF(.mtu = 0x84), 0x30000);
	cr_assert_eq(MASK_OF(.mtu = 0x04), 0x20000);
	cr_assert_eq(MASK_OF(.rate = 0xc0), 0x40000);
	cr_assert_eq(MASK_OF(.rate = 0x10), 0x80000);
	cr_assert_eq(MASK_OF(.packetlifetime = 0x92), 0x300000);
	cr_assert_eq(MASK_OF(.flowlabel_hoplimit = htobe32(0xf0000000), .reserved[0] = 1), 0);
}

Test(path_record, every_width_and_speed_has_its_rate)
{
	/* Columns: 1x, 4x, 8x, 12x, 2x. */
	static const int codes[8][5] = {
		{2, 3, 6, 4, 5},      /* SDR */
		{5, 6, 7, 8, 3},      /* DDR */
		{3, 7, 9, 10, 6},     /* QDR */
		{3, 7, 9, 10, 6},     /* FDR10 */
		{11, 12, 13, 14, 19}, /* FDR */
		{15, 16, 17, 18, 20}, /* EDR */
		{20, 17, 21, 22, 16}, /* HDR */
		{16, 21, 23, 24, 17}, /* NDR */
	};

	for (int speed = 0; speed < 8; speed++)
		for (int width = 0; width < 5; width++)
			cr_assert_eq((int)acm_get_rate(1 << width, 1 << speed), codes[speed][width],
				     "speed bit %d, width bit %d", speed, width);
	cr_assert_eq(acm_get_rate(0, 1), IBV_RATE_MAX);
	cr_assert_eq(acm_get_rate(2, 3), IBV_RATE_MAX);
}

Test(path_record, options_convert_and_nonsense_gives_the_default)
{
	cr_assert_eq(acm_convert_rate(2), IBV_RATE_2_5_GBPS);
	cr_assert_eq(acm_convert_rate(120), IBV_RATE_120_GBPS);
	cr_assert_eq(acm_convert_rate(200), IBV_RATE_200_GBPS);
	cr_assert_eq(acm_convert_rate(0), IBV_RATE_10_GBPS);
	cr_assert_eq(acm_convert_mtu(256), IBV_MTU_256);
	cr_assert_eq(acm_convert_mtu(4096), IBV_MTU_4096);
	cr_assert_eq(acm_convert_mtu(1500), IBV_MTU_2048);
}
