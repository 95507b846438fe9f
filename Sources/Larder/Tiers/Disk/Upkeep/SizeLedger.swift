import Foundation

/// The size of each file and when it was last used, for a folder with a size limit. It only keeps the books.
///
/// Rather than keep the files in order at every read, it sorts them when it runs out of victims. A file that is used
/// after a sort is newer than all that are left of that sort, so the order of eviction is still exact.
struct SizeLedger {
    private struct File {
        var size: Int
        var lastUse: Int64
    }

    private(set) var size = 0
    private(set) var bytesSinceSurvey = 0
    /// The storages of a tier share one first measurement.
    var firstMeasurement: Task<Void, Never>?

    private var files: [String: File] = [:]
    /// The oldest last.
    private var victims: [(name: String, lastUse: Int64)] = []
    private var lastUse: Int64 = 0
    /// Nil unless a survey is under way. It cannot know better about these files.
    private var changedDuringSurvey: Set<String>?
    private var surveyFoundMore = false

    mutating func noteUse(of name: String) {
        guard let index = files.index(forKey: name) else { return }
        files.values[index].lastUse = nextUse()
    }

    mutating func noteWrite(of name: String, size newSize: Int) {
        set(File(size: newSize, lastUse: nextUse()), for: name)
        bytesSinceSurvey += newSize
        changedDuringSurvey?.insert(name)
    }

    mutating func noteRemoval(of name: String) {
        set(nil, for: name)
        changedDuringSurvey?.insert(name)
    }

    mutating func forgetFiles(usedBefore moment: Int64) {
        for (name, file) in files where file.lastUse < moment { set(nil, for: name) }
    }

    /// Sorts the files now if the next victim would need that.
    mutating func prepareVictims() {
        guard victims.isEmpty else { return }
        victims = files.map { ($0.key, $0.value.lastUse) }.sorted { $0.lastUse > $1.lastUse }
    }

    /// The file that was used longest ago, if the size is over the limit.
    mutating func nextVictim(limit: Int, sparing spared: String?) -> String? {
        while size > limit, files.keys.contains(where: { $0 != spared }) {
            prepareVictims()
            let victim = victims.removeLast()
            if victim.name != spared, files[victim.name]?.lastUse == victim.lastUse { return victim.name }
        }
        return nil
    }

    // MARK: Surveys, which bring in what earlier runs and other processes did

    /// Returns false if one is already under way.
    mutating func beginSurvey() -> Bool {
        guard changedDuringSurvey == nil else { return false }
        (changedDuringSurvey, bytesSinceSurvey, surveyFoundMore) = ([], 0, false)
        return true
    }

    mutating func noteFound(_ name: String, size: Int, modified: Int64) {
        guard changedDuringSurvey?.contains(name) == false else { return }
        let known = files[name]
        guard known?.size != size else { return }
        surveyFoundMore = true
        // A date in the future must not keep a file for ever.
        let lastUse = max(min(modified, nextUse()), known?.lastUse ?? .min)
        set(File(size: size, lastUse: lastUse), for: name)
        if let newest = victims.first, lastUse < newest.lastUse { victims = [] }
    }

    /// Forgets the files that were not found; pass nil if the survey failed. Returns whether it found anything new.
    mutating func endSurvey(found: Set<String>?) -> Bool {
        if let changed = changedDuringSurvey.take(), let found {
            for name in files.keys.filter({ !found.contains($0) && !changed.contains($0) }) { set(nil, for: name) }
        }
        return surveyFoundMore
    }

    private mutating func set(_ file: File?, for name: String) {
        let old = if let file { files.updateValue(file, forKey: name) } else { files.removeValue(forKey: name) }
        size += (file?.size ?? 0) - (old?.size ?? 0)
    }

    /// On the scale of file dates, and never the same twice.
    mutating func nextUse() -> Int64 {
        lastUse = max(lastUse + 1, timespec.now.nanoseconds)
        return lastUse
    }
}
