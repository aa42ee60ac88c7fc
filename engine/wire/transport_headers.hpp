// The BTH and its extension headers. A field is {name, byte offset, bits, bits skipped in that byte}.
#pragma once

#include "engine/wire/field.hpp"
#include "engine/wire/syndrome.hpp"
#include "engine/wire/types.hpp"

namespace rdmascope {

/// Any byte is one: unknown values survive decoding. opcode.hpp says what each means.
enum class Opcode : std::uint8_t {};

struct Bth {
    static constexpr std::string_view name = "BTH";
    static constexpr std::size_t size = 12;
    static constexpr Field<Bth, Opcode> opcode{"opcode", 0, 8};
    static constexpr Field<Bth, bool> solicited{"solicited event", 1, 1};
    static constexpr Field<Bth, bool> migrated{"MigReq", 1, 1, 1};
    static constexpr Field<Bth, std::uint8_t> pad_count{"pad count", 1, 2, 2};
    static constexpr Field<Bth, std::uint8_t> version{"transport version", 1, 4, 4};
    static constexpr Field<Bth, PKey> pkey{"P_Key", 2, 16};
    static constexpr Field<Bth, bool> fecn{"FECN", 4, 1};
    static constexpr Field<Bth, bool> becn{"BECN", 4, 1, 1};
    static constexpr Field<Bth, std::uint8_t> resv6a{"resv6a", 4, 6, 2};
    static constexpr Field<Bth, Qpn> dest_qp{"destination QP", 5, 24};
    static constexpr Field<Bth, bool> ack_request{"AckReq", 8, 1};
    static constexpr Field<Bth, std::uint8_t> resv7{"resv7", 8, 7, 1};
    static constexpr Field<Bth, Psn> psn{"PSN", 9, 24};
    static constexpr auto fields = list_fields(opcode, solicited, migrated, pad_count, version, pkey, fecn, becn,
                                               resv6a, dest_qp, ack_request, resv7, psn);
};

struct Rdeth {
    static constexpr std::string_view name = "RDETH";
    static constexpr std::size_t size = 4;
    static constexpr Field<Rdeth, std::uint8_t> reserved{"reserved byte", 0, 8};
    static constexpr Field<Rdeth, std::uint32_t> ee_context{"EE context", 1, 24};
    static constexpr auto fields = list_fields(reserved, ee_context);
};

struct Deth {
    static constexpr std::string_view name = "DETH";
    static constexpr std::size_t size = 8;
    static constexpr Field<Deth, QKey> qkey{"Q_Key", 0, 32};
    static constexpr Field<Deth, std::uint8_t> reserved{"reserved byte", 4, 8};
    static constexpr Field<Deth, Qpn> source_qp{"source QP", 5, 24};
    static constexpr auto fields = list_fields(qkey, reserved, source_qp);
};

struct Xrceth {
    static constexpr std::string_view name = "XRCETH";
    static constexpr std::size_t size = 4;
    static constexpr Field<Xrceth, std::uint8_t> reserved{"reserved byte", 0, 8};
    static constexpr Field<Xrceth, std::uint32_t> srq{"SRQ number", 1, 24};
    static constexpr auto fields = list_fields(reserved, srq);
};

struct Feth {
    static constexpr std::string_view name = "FETH";
    static constexpr std::size_t size = 4;
    static constexpr Field<Feth, std::uint32_t> reserved{"reserved bits", 0, 26};
    static constexpr Field<Feth, std::uint8_t> selectivity{"selectivity", 3, 2,
                                                           2};  ///< 0 the RETH's range, 1 the whole region
    static constexpr Field<Feth, std::uint8_t> placement{"placement type", 3, 4,
                                                         4};  ///< 1 global visibility, 2 persistence
    static constexpr auto fields = list_fields(reserved, selectivity, placement);
};

struct Reth {
    static constexpr std::string_view name = "RETH";
    static constexpr std::size_t size = 16;
    static constexpr Field<Reth, std::uint64_t> address{"virtual address", 0, 64};
    static constexpr Field<Reth, MemoryKey> key{"R_Key", 8, 32};
    static constexpr Field<Reth, std::uint32_t> length{"DMA length", 12, 32};
    static constexpr auto fields = list_fields(address, key, length);
};

struct AtomicEth {
    static constexpr std::string_view name = "AtomicETH";
    static constexpr std::size_t size = 28;
    static constexpr Field<AtomicEth, std::uint64_t> address{"virtual address", 0, 64};
    static constexpr Field<AtomicEth, MemoryKey> key{"R_Key", 8, 32};
    static constexpr Field<AtomicEth, std::uint64_t> swap_or_add{"swap or add value", 12, 64};
    static constexpr Field<AtomicEth, std::uint64_t> compare{"compare value", 20, 64};
    static constexpr auto fields = list_fields(address, key, swap_or_add, compare);
};

struct Aeth {
    static constexpr std::string_view name = "AETH";
    static constexpr std::size_t size = 4;
    static constexpr Field<Aeth, Syndrome> syndrome{"syndrome", 0, 8};
    static constexpr Field<Aeth, std::uint32_t> msn{"MSN", 1, 24};
    static constexpr auto fields = list_fields(syndrome, msn);
};

struct AtomicAckEth {
    static constexpr std::string_view name = "AtomicAckETH";
    static constexpr std::size_t size = 8;
    static constexpr Field<AtomicAckEth, std::uint64_t> original{"original value", 0, 64};
    static constexpr auto fields = list_fields(original);
};

struct Immdt {
    static constexpr std::string_view name = "ImmDt";
    static constexpr std::size_t size = 4;
    static constexpr Field<Immdt, std::uint32_t> value{"immediate value", 0, 32};
    static constexpr auto fields = list_fields(value);
};

struct Ieth {
    static constexpr std::string_view name = "IETH";
    static constexpr std::size_t size = 4;
    static constexpr Field<Ieth, MemoryKey> key{"R_Key", 0, 32};
    static constexpr auto fields = list_fields(key);
};

struct CnpBody {
    static constexpr std::string_view name = "CNP body";
    static constexpr std::size_t size = 16;
    static constexpr Run<CnpBody> reserved{"reserved bytes", 0, 16};
    static constexpr auto fields = list_fields(reserved);
};

}  // namespace rdmascope
