// All of the tracker's data layer: models, actions, push and pull.

import Foundation
import Larder
import LarderEntities
import LarderREST
import LarderSync

struct Issue: PersistentEntity {
    static let storedName = "issue"
    static let byAge = EntityIndex<Issue, SingleKey>("issues", sortedBy: \.createdAt)

    let id: SyncID
    var title: String
    var votes = 0
    let createdAt: Date
}

struct Comment: PersistentEntity {
    static let storedName = "comment"
    static let byIssue = EntityIndex<Comment, SyncID>("comments", sortedBy: \.createdAt) { [$0.issueID] }

    let id: SyncID
    let issueID: SyncID
    let text: String
    let createdAt: Date
}

enum Edit: Codable {
    case open(SyncID, title: String, at: Date)
    case comment(SyncID, on: SyncID, text: String, at: Date)
    case vote(SyncID)
    case delete(SyncID)
}

@Sendable func reduce(_ changes: inout EntityTransaction, _ edit: Edit) {
    switch edit {
    case .open(let id, let title, let date):
        changes.store(Issue(id: id, title: title, createdAt: date))
    case .comment(let id, let issueID, let text, let date):
        changes.require(Issue.self, id: issueID)
        changes.store(Comment(id: id, issueID: issueID, text: text, createdAt: date))
    case .vote(let id):
        changes.update(Issue.self, id: id) { $0.votes += 1 }
    case .delete(let id):
        changes.remove(Issue.self, id: id)
    }
}

/// What Kinto keeps: an issue, a comment, or with neither a tombstone.
struct Record: Codable {
    let id: String
    var lastModified: Int64?
    var issue: Issue?
    var comment: Comment?
    /// By device, the last action that changed the record. It is written with the change, so it gives away a repeat.
    var lastActions: [String: String]?
}

struct Kinto {
    let api: RESTService

    @Sendable func push(_ request: PushRequest<Edit>) async throws -> PushReply {
        // A new record is named after its action, so a repeat finds it, or its tombstone.
        let newID = SyncID(request.id)
        switch request.action {
        case .open(_, let title, let date):
            if try await find(newID) != nil { return .created(newID) }
            return try await put(
                Record(id: request.id, issue: Issue(id: newID, title: title, createdAt: date)), request)
        case .comment(_, let issueID, let text, let date):
            if try await find(newID) != nil { return .created(newID) }
            guard try await find(issueID)?.issue != nil else { return .rejected("The issue has been deleted.") }
            let comment = Comment(id: newID, issueID: issueID, text: text, createdAt: date)
            return try await put(Record(id: request.id, comment: comment), request)
        case .vote(let id):
            guard var record = try await find(id), record.issue != nil else {
                return .rejected("The issue has been deleted.")
            }
            if record.lastActions?[request.deviceID] == request.id { return .accepted }
            record.issue?.votes += 1
            return try await put(record, request)
        case .delete(let id):
            if try await find(id)?.issue != nil { try await api.send(.delete, to: "records/\(id)") }
            return .accepted
        }
    }

    @Sendable func pull(_ request: PullRequest) async throws -> PullPage {
        let records = try await list(["_since": request.checkpoint ?? "0", "_sort": "last_modified", "_limit": "100"])
        var page = PullPage(checkpoint: records.last?.lastModified?.description, hasMore: records.count == 100)
        page.includedActions = [:]
        for record in records {
            let id = SyncID(record.id)
            if let issue = record.issue { page.changes.store(issue) }
            if let comment = record.comment { page.changes.store(comment) }
            if record.issue == nil, record.comment == nil { page.changes.remove(Issue.self, id: id) }
            if let action = record.lastActions?[request.deviceID] { page.includedActions?[action] = .accepted }
            page.includedActions?[record.id] = .created(id)
        }
        return page
    }

    /// Writes the record unless it has changed since it was read. Then it throws, and the action is sent again.
    private func put(_ record: Record, _ request: PushRequest<Edit>) async throws -> PushReply {
        var record = record
        let condition: RESTHeaders = record.lastModified.map { ["If-Match": "\"\($0)\""] } ?? ["If-None-Match": "*"]
        record.lastModified = nil
        record.lastActions = (record.lastActions ?? [:]).merging([request.deviceID: request.id]) { $1 }
        do {
            try await api.send(.put, to: "records/\(record.id)", json: record, options: RESTOptions(headers: condition))
            return record.id == request.id ? .created(SyncID(record.id)) : .accepted
        } catch let error as StorageError where error.response?.status == 400 {
            struct Problem: Decodable { let message: String }
            return .rejected(try error.response?.decode(Problem.self).message ?? error.message)
        }
    }

    /// With `_since`, Kinto lists tombstones too.
    private func find(_ id: SyncID) async throws -> Record? { try await list(["_since": "0", "id": "\(id)"]).first }

    private func list(_ query: [String: String]) async throws -> [Record] {
        try await api.send(.get, to: "records", query: query, returning: [Record].self)
    }
}
