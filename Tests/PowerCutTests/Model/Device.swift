import Foundation
import LarderTesting

/// A device that keeps only the promises of POSIX.
///
/// A flush of a file saves its bytes, but not its name. A flush of a folder saves the names in it. Any other change may
/// be lost, whatever becomes of those before and after it, and a write may be lost sector by sector.
struct Device {
    private static let sectorSize = 512

    private var saved: FileTree
    private var unsaved: [(index: Int, node: FileTree.Node, change: FileTree.Change)] = []

    init(folders: Set<FileTree.Node>) { saved = FileTree(folders: folders) }

    /// Takes in the event that has this index in its recording.
    mutating func take(_ event: Recording.Event, at index: Int) {
        switch event {
        case .change(let change, let node):
            unsaved.append((index, node, change))
        case .flush(let node, let start):
            for item in unsaved where item.node == node && item.index < start { saved.apply(item.change, to: node) }
            unsaved.removeAll { $0.node == node && $0.index < start }
        case .step:
            break
        }
    }

    /// What is left if the power is cut now, and each unsaved change has this chance of being lost or torn.
    func cut(chanceOfLoss: Double, using random: inout SeededGenerator) -> FolderContents {
        var tree = saved
        for (_, node, change) in unsaved {
            if Double.random(in: 0..<1, using: &random) >= chanceOfLoss {
                tree.apply(change, to: node)
            } else if chanceOfLoss < 1, case .write(let bytes, let offset) = change {
                for piece in Self.tear(bytes, at: offset, using: &random) { tree.apply(piece, to: node) }
            }
        }
        return FolderContents(tree)
    }

    /// Some of a write's sectors. The file may also have grown to hold them all, with zeros in place of the rest.
    private static func tear(_ bytes: Data, at offset: Int, using random: inout SeededGenerator) -> [FileTree.Change] {
        let end = offset + bytes.count
        var pieces: [FileTree.Change] = Bool.random(using: &random) ? [.write(Data(), offset: end)] : []
        let chanceOfSaving = Double.random(in: -0.5..<1, using: &random)
        for sector in stride(from: offset - offset % sectorSize, to: end, by: sectorSize)
        where Double.random(in: 0..<1, using: &random) < chanceOfSaving {
            let (first, last) = (max(sector, offset), min(sector + sectorSize, end))
            pieces.append(.write(bytes.dropFirst(first - offset).prefix(last - first), offset: first))
        }
        return pieces
    }
}
