import Foundation

/// Tells a sweep where to look: for each block of slots, a time before which none of its entries expires.
///
/// Unlike a heap, it costs a write constant time and an entry next to no memory. Removals leave it as it is, so a
/// sweep may find nothing in a block.
@usableFromInline
struct DeadlineBlocks {
    private static let blockSize = 64

    private var earliestOfBlock: [TimeInterval] = []

    var earliest: TimeInterval { earliestOfBlock.min() ?? .infinity }

    func blocks(dueAt now: TimeInterval) -> [Int] { earliestOfBlock.indices.filter { earliestOfBlock[$0] <= now } }

    @usableFromInline
    mutating func note(_ deadline: TimeInterval, inSlot slot: Int) {
        let block = slot / Self.blockSize
        while earliestOfBlock.count <= block { earliestOfBlock.append(.infinity) }
        earliestOfBlock[block] = min(earliestOfBlock[block], deadline)
    }

    /// Forgets the block's deadlines, and returns its slots so that those that remain can be noted again.
    mutating func reset(_ block: Int) -> Range<Int> {
        if block < earliestOfBlock.count { earliestOfBlock[block] = .infinity }
        return block * Self.blockSize..<(block + 1) * Self.blockSize
    }
}
